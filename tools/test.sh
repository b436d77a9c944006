#!/usr/bin/env bash
# Sets up, then runs the tests from the checkout's top folder. Arguments go to pytest.
set -euo pipefail
CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/.."
avsr_extra=dev
# shellcheck source=egs2/TEMPLATE/path.sh
source egs2/TEMPLATE/path.sh
exec python -m pytest "$@"
