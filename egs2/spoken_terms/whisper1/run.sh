#!/usr/bin/env bash
# The slide encoder on generated speech full of rare words. --help lists the stages and options.
set -euo pipefail
avsr_extra=tts
# shellcheck source=egs2/TEMPLATE/path.sh
source "$(dirname "$0")/../../TEMPLATE/path.sh"

exec python -P -m espnet_ext.systems.whisper "$0" spoken_terms "$@"
