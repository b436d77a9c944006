#!/usr/bin/env bash
# Installs the locked packages and this project into tools/venv. Needs no root, and does nothing when up to date.
set -euo pipefail
exec >&2
CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/toolchain.sh
source tools/toolchain.sh

usage() {
    echo "Usage: tools/setup.sh [--torch BUILD] [--with EXTRA]    Installs into tools/venv; see docs/install.md.
  --torch cpu|cu126|cu130  torch's build: cu126 for a V100 or older, or a driver before 580. The first run chooses
                           by the hardware; later runs keep the build. Change it only while no job is running.
  --with tts|dev           adds Piper, or that and the developers' tools. Later runs keep them."
    exit "$1"
}

asked_build='' asked_extra=''
while (($#)); do
    case "$1 ${2:-}" in
    "--torch cpu" | "--torch cu126" | "--torch cu130") asked_build=$2 ;;
    "--with tts" | "--with dev") [[ $asked_extra == dev ]] || asked_extra=$2 ;;
    "--help "* | "-h "*) usage 0 ;;
    *) usage 2 ;;
    esac
    shift 2
done

venv=$PWD/tools/venv
lock=tools/requirements.lock
stamp=$venv/setup.stamp
unfinished=$helpers/unfinished
build_file=$helpers/torch_build # outside the environment, which users delete to mend it
extra_file=$venv/setup.extra
torch_index=${AVSR_TORCH_INDEX:-https://download.pytorch.org/whl}
torch_packages='^(torch==|torchaudio==|triton==|nvidia-|cuda-)' # those that differ between builds
wanted=$({ cat "$lock" pyproject.toml && pwd; } | cksum)

recall() {
    [[ ! -f $1 ]] || cat "$1"
}

# The hardware has no say here: a cluster's nodes differ, and share one environment.
is_up_to_date() {
    [[ -x $venv/bin/python && $(recall "$stamp") == "$wanted" && -z $asked_build ]] &&
        [[ -z $asked_extra || $(recall "$extra_file") =~ ^(dev|$asked_extra)$ ]]
}

# A killed install can leave a package that looks whole and is not; a moved environment's scripts name the old path.
can_be_updated() {
    [[ ! -e $unfinished && -x $venv/bin/python ]] && grep -qsF "VIRTUAL_ENV='$venv'" "$venv/bin/activate"
}

# For an environment that has no record of its build. PyPI's, whose version has no suffix, is cu130.
installed_build() {
    local folder
    for folder in "$venv"/lib/python3.12/site-packages/torch-*.dist-info; do
        [[ -d $folder ]] || continue
        if [[ $folder =~ \+(cpu|cu126)\.dist-info$ ]]; then echo "${BASH_REMATCH[1]}"; else echo cu130; fi
    done
}

# CUDA 13 needs compute capability 7.5 and driver 580. The CUDA 12.6 build has kernels for 5.0 to 9.0.
build_for_hardware() {
    local gpus major minor driver build=cpu reason="this machine has no NVIDIA GPU"
    gpus=$(nvidia-smi --query-gpu=compute_cap,driver_version --format=csv,noheader 2>/dev/null |
        grep -E '^[0-9]+\.[0-9], [0-9]+\.') || true
    if [[ -n $gpus ]]; then
        build=cu130 reason="it suits this machine's GPU and driver"
        while IFS='., ' read -r major minor driver _; do
            if ((major < 10 && (10 * major + minor < 75 || driver < 580))); then build=cu126; fi
        done <<<"$gpus"
    elif [[ -n $(type -P sbatch nvidia-smi) ]]; then
        build=cu130 reason="no GPU answers here, but this looks like a cluster's login node"
    fi
    say "torch's build will be $build: $reason. For another, run tools/setup.sh --torch cpu, cu126 or cu130."
    echo "$build"
}

# Only PyPI's build is in the lock. Any torchaudio of the locked series fits, and the index need not have them all.
resolve_torch() {
    sed -nE '/^torch==/p; s/^(torchaudio==[0-9]+\.[0-9]+).*/\1.*/p' "$lock" |
        "$uv" pip compile - --quiet --no-header --no-annotate --python "$python" --index "$torch_index/$build" |
        grep -E "$torch_packages"
}

# Sets torch_pins, and in torch_pages the options that lead uv to them.
find_torch() {
    torch_pages=()
    if [[ $build == cu130 ]]; then
        torch_pins=$(grep -E "$torch_packages" "$lock")
    elif torch_pins=$(resolve_torch) && [[ $torch_pins == *torch==*"+$build"*torchaudio==*"+$build"* ]]; then
        # Not the whole index, whose old copies of other packages would hide the locked ones.
        torch_pages=(--find-links "$torch_index/$build/torch/" --find-links "$torch_index/$build/torchaudio/")
    elif [[ $build == cpu && $(installed_build) != cpu ]]; then
        say "Cannot get torch's CPU build from $torch_index, so PyPI's is used, which is 3.7 GB larger."
        torch_pins=$(grep -E "$torch_packages" "$lock" | grep -v '^triton==')
    else
        fail "Cannot get torch's $build build from $torch_index; nothing was changed." \
            "Check the network, or name a mirror in AVSR_TORCH_INDEX."
    fi
}

# OpenCV's headless build has the same functions, less the windows, and needs no libGL, which takes root to install.
list_packages() {
    local unwanted='# (dev|tts)$'
    case $extra in
    tts) unwanted='# dev$' ;;
    dev) unwanted='^$' ;;
    esac
    grep -vE "$torch_packages|$unwanted" "$lock" | sed 's/^opencv-contrib-python==/opencv-contrib-python-headless==/'
    printf '%s\n' "$torch_pins" "--editable ."
}

is_up_to_date && exit 0
wait_for_other_setups
is_up_to_date && exit 0

uv=$(obtain_uv)
extra=$(recall "$extra_file")
[[ $extra == dev ]] || extra=${asked_extra:-$extra}
old_build=$(recall "$build_file")
old_build=${old_build:-$(installed_build)}
build=${asked_build:-${old_build:-$(build_for_hardware)}}

# Another build needs a new environment: uv would take 2.14.1+cpu for the 2.14.1 that is asked for.
if can_be_updated && [[ $build == "$old_build" ]]; then
    python=$venv/bin/python
else
    python=$(obtain_python "$uv")
fi
find_torch

rm -f "$stamp"
touch "$unfinished"
echo "$build" >"$build_file"
if [[ $python != "$venv/bin/python" ]]; then
    rm -rf "$venv"
    "$uv" venv --quiet --no-project --python "$python" "$venv"
fi
echo "$extra" >"$extra_file"

say "Installing packages into $venv, with torch's $build build. The first time, this takes a few minutes."
# Where Python cannot or may not save bytecode, every run would compile torch and ESPnet again.
list_packages | "$uv" pip sync --compile-bytecode --python "$venv/bin/python" ${torch_pages[@]+"${torch_pages[@]}"} - ||
    fail "The install failed, for the reason above. Check the network and the free space, then run this again."
rm "$unfinished"
echo "$wanted" >"$stamp"
say "Ready. $venv/bin/avsr doctor checks the result."
