#!/usr/bin/env bash
# Audio-visual recognition on LRS2. --help lists the stages and options.
set -euo pipefail
# shellcheck source=egs2/TEMPLATE/path.sh
source "$(dirname "$0")/../../TEMPLATE/path.sh"

exec python -P -m espnet_ext.systems.avsr "$0" lrs2 "$@"
