# shellcheck shell=bash
# Sourced by a recipe's run.sh: installs tools/venv if it is not up to date, and puts it first on PATH.
# A script that needs one of setup.sh's extras names it in avsr_extra first.
# With AVSR_SKIP_SETUP=1 it does neither, and the active Python environment is used.
# Then it reads the shared cmd.sh, and the recipe's own if there is one.

avsr_template=$(CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")" && pwd)
if [[ ${AVSR_SKIP_SETUP:-0} == 0 ]]; then
    avsr_tools=${avsr_template%/*/*}/tools
    "$avsr_tools/setup.sh" ${avsr_extra:+--with "$avsr_extra"} || return
    export PATH=$avsr_tools/venv/bin:$PATH
fi

# shellcheck source=egs2/TEMPLATE/cmd.sh
source "$avsr_template/cmd.sh"
if [[ -f $(dirname -- "$0")/cmd.sh ]]; then
    # shellcheck source=/dev/null
    source "$(dirname -- "$0")/cmd.sh"
fi
unset avsr_template avsr_tools
