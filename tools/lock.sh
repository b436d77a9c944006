#!/usr/bin/env bash
# Writes tools/requirements.lock from pyproject.toml, keeping the versions that still fit.
# Arguments go to `uv pip compile`: --upgrade-package NAME moves one version, --upgrade all.
set -euo pipefail
CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/toolchain.sh
source tools/toolchain.sh

wait_for_other_setups
uv=$(obtain_uv)
python=$(obtain_python "$uv")
lock=tools/requirements.lock

resolve() {
    "$uv" pip compile pyproject.toml --quiet --universal --no-header --no-annotate \
        --python "$python" --python-version 3.12 "$@"
}

resolve --extra dev --output-file "$lock" "$@"
everyone=$(resolve --constraint "$lock" && echo pip==) # users add their plugins with pip
tts=$(resolve --constraint "$lock" --extra tts)
# A package that only an extra needs gets that extra's name as a comment. dev includes tts.
marked=$(while IFS= read -r line; do
    if grep -q "^${line%%==*}==" <<<"$everyone"; then
        echo "$line"
    elif grep -q "^${line%%==*}==" <<<"$tts"; then
        echo "$line  # tts"
    else
        echo "$line  # dev"
    fi
done <"$lock")
echo "$marked" >"$lock"
