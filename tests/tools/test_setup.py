"""setup.sh's decisions, in a copy of the scripts, with stand-ins for uv and conda that install nothing."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from espnet_ext.cli.doctor import Gpu

ROOT = Path(__file__).parents[2]
PROGRAMS = "bash cat cksum dirname flock grep ln mkdir mv rm sed touch"
LOCK = """nvidia-cudnn-cu13==9.0 ; sys_platform == 'linux'
opencv-contrib-python==5.0
piper-tts==1.8  # tts
pytest==9.2  # dev
torch==2.14.1
torch-complex==0.4
torchaudio==2.11.1
triton==3.8
"""
FOR_ANY_BUILD = {"opencv-contrib-python-headless==5.0", "torch-complex==0.4", "--editable"}
FROM_PYPI = {"nvidia-cudnn-cu13==9.0", "torch==2.14.1", "torchaudio==2.11.1"}
BUILDS = {
    "cpu": {"torch==2.14.1+cpu", "torchaudio==2.11.0+cpu"},
    "cu126": {"nvidia-cudnn-cu12==9.0", "torch==2.14.1+cu126", "torchaudio==2.11.0+cu126"},
    "cu130": FROM_PYPI | {"triton==3.8"},
}
FAKE_UV = """
if [[ $2 == compile ]]; then
    [[ $(cat) == $'torch==2.14.1\\ntorchaudio==2.11.*' ]] && exec cat "${*: -1}"
    exit 1
fi
echo "$1" >>"$HOME/calls"
case $1 in
venv)
    venv=${*: -1}
    mkdir -p "$venv/bin"
    echo "${*: -2:1}" >"$HOME/chosen_python"
    ln -s "$HOME/venv_python" "$venv/bin/python"
    echo "VIRTUAL_ENV='$venv'" >"$venv/bin/activate" ;;
pip)
    cat >"$HOME/packages"
    echo "$*" >"$HOME/options"
    echo chatter
    [[ ! -e $HOME/kill_install ]] || kill -KILL $PPID ;;
python) exit 1 ;;
esac
"""


class Machine:
    def __init__(self, home):
        self.home = home
        self.checkout = home / "my checkout"
        for name in [
            "pyproject.toml",
            "egs2/TEMPLATE/path.sh",
            "egs2/TEMPLATE/cmd.sh",
            "tools/setup.sh",
            "tools/toolchain.sh",
        ]:
            (self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, self.checkout / name)
        (self.checkout / "tools/requirements.lock").write_text(LOCK)
        (home / "index").mkdir()
        for build in ("cpu", "cu126"):
            (home / "index" / build).write_text("\n".join(["sympy==1.0", *sorted(BUILDS[build])]))
        (home / "bin").mkdir()
        for name in PROGRAMS.split():
            (home / "bin" / name).symlink_to(shutil.which(name))
        self.add_program("bin/uv", FAKE_UV)
        self.add_program("bin/python3.12", "exit 127")  # a pyenv shim for a version that is not selected
        self.add_program(".pyenv/versions/3.12.1/bin/python3", f'exec "{sys.executable}" "$@"')
        self.add_program("venv_python", "exit 0")

    def add_program(self, name, script):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (self.home / name).chmod(0o755)

    def add_gpus(self, *rows):
        self.add_program("bin/nvidia-smi", "\n".join(f"echo '{row}'" for row in rows))

    def add_torch(self, version):
        (self.checkout / f"tools/venv/lib/python3.12/site-packages/torch-{version}.dist-info").mkdir(parents=True)

    def start(self, *command):
        return subprocess.Popen(
            command or [self.checkout / "tools/setup.sh"],
            env={"HOME": str(self.home), "PATH": str(self.home / "bin"), "AVSR_TORCH_INDEX": f"{self.home}/index"},
            cwd="/",
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def set_up(self, *options, status=0):
        process = self.start(self.checkout / "tools/setup.sh", *options)
        stdout, stderr = process.communicate()
        assert (process.returncode, stdout) == (status, ""), stderr
        return stderr

    def packages(self):
        return {line.split()[0] for line in (self.home / "packages").read_text().splitlines()}

    def change_requirements(self, name="pyproject.toml"):
        with (self.checkout / name).open("a") as file:
            file.write("\n")

    def installs(self):
        return [call for call in (self.home / "calls").read_text().split() if call in ("venv", "pip")]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_installs_once_past_a_failing_shim_then_is_silent(machine):
    machine.set_up()
    assert machine.set_up() == ""
    assert machine.installs() == ["venv", "pip"]
    assert Path((machine.home / "chosen_python").read_text().strip()).samefile(sys.executable)
    assert machine.packages() == FOR_ANY_BUILD | BUILDS["cpu"]
    assert f"--find-links {machine.home}/index/cpu/torchaudio/" in (machine.home / "options").read_text()


@pytest.mark.parametrize("name", ["pyproject.toml", "tools/requirements.lock"])
def test_changed_requirements_update_in_place(name, machine):
    machine.set_up()
    machine.change_requirements(name)
    machine.set_up()
    assert machine.installs() == ["venv", "pip", "pip"]


def test_a_moved_checkout_gets_a_new_environment(machine):
    machine.set_up()
    machine.checkout = machine.checkout.rename(machine.home / "moved")
    machine.set_up()
    assert machine.installs() == ["venv", "pip"] * 2


def test_a_killed_install_is_not_trusted(machine):
    (machine.home / "kill_install").touch()
    machine.set_up(status=-9)
    (machine.home / "kill_install").unlink()
    machine.set_up()
    assert machine.installs() == ["venv", "pip"] * 2


def test_runs_at_the_same_time_install_once(machine):
    processes = [machine.start() for _ in range(3)]
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert machine.installs() == ["venv", "pip"]


@pytest.mark.parametrize(
    ("capability", "driver", "build"),
    [
        ((7, 0), 580, "cu126"),
        ((7, 5), 580, "cu130"),
        ((8, 0), 575, "cu126"),
        ((9, 0), 595, "cu130"),
        ((12, 0), 570, "cu130"),  # CUDA 12.6 has no kernels for it, so the driver is what must change
    ],
)
def test_the_gpu_and_its_driver_choose_the_build_that_the_doctor_would(capability, driver, build, machine):
    machine.add_gpus(f"{capability[0]}.{capability[1]}, {driver}.08.03")
    machine.set_up()
    assert machine.packages() == FOR_ANY_BUILD | BUILDS[build]
    assert Gpu(capability, driver).torch_build() == build


def test_the_oldest_of_several_gpus_decides(machine):
    machine.add_gpus("8.0, 580.65", "7.0, 580.65", "8.0, 580.65")
    machine.set_up()
    assert machine.packages() == FOR_ANY_BUILD | BUILDS["cu126"]


@pytest.mark.parametrize("program", ["sbatch", "nvidia-smi"])
def test_a_login_node_gets_cuda_and_is_told_of_the_choice(program, machine):
    machine.add_program(f"bin/{program}", "echo No devices were found; exit 6")
    assert "--torch" in machine.set_up()
    assert machine.packages() == FOR_ANY_BUILD | BUILDS["cu130"]


@pytest.mark.parametrize("options", [[], ["--torch", "cu126"]], ids=["chosen", "asked for"])
def test_another_node_never_changes_the_build(options, machine):
    machine.add_gpus("9.0, 580.65" if options else "7.0, 580.65")
    machine.set_up(*options)
    (machine.home / "bin/nvidia-smi").unlink()
    assert machine.set_up() == ""
    machine.change_requirements()
    machine.set_up()
    shutil.rmtree(machine.checkout / "tools/venv")
    machine.set_up()
    assert machine.installs() == ["venv", "pip", "pip", "venv", "pip"]
    assert machine.packages() == FOR_ANY_BUILD | BUILDS["cu126"]


def test_a_cuda_install_without_a_record_keeps_cuda_and_is_updated_in_place(machine):
    machine.set_up("--torch", "cu130")
    machine.add_torch("2.14.1")
    (machine.checkout / "tools/.setup/torch_build").unlink()
    machine.change_requirements()
    machine.set_up()
    assert machine.installs() == ["venv", "pip", "pip"]
    assert machine.packages() == FOR_ANY_BUILD | BUILDS["cu130"]


def test_another_build_gets_a_new_environment_with_the_same_extras(machine):
    machine.set_up("--with", "tts")
    machine.set_up("--torch", "cu130")
    assert machine.installs() == ["venv", "pip"] * 2
    assert machine.packages() == FOR_ANY_BUILD | BUILDS["cu130"] | {"piper-tts==1.8"}


@pytest.mark.parametrize("answer", [None, "torch==2.14.1\ntorchaudio==2.11.1"], ids=["unreachable", "lacks it"])
def test_without_the_index_a_cpu_gets_pypis_build_until_asked_again(answer, machine):
    page = machine.home / "index/cpu"
    page.rename(machine.home / "kept")
    if answer:
        page.write_text(answer)
    assert "PyPI's is used" in machine.set_up()
    assert machine.packages() == FOR_ANY_BUILD | FROM_PYPI
    (machine.home / "kept").rename(page)
    assert machine.set_up() == ""
    machine.set_up("--torch", "cpu")
    assert machine.packages() == FOR_ANY_BUILD | BUILDS["cpu"]


@pytest.mark.parametrize("build", ["cpu", "cu126"])
def test_a_build_that_cannot_be_had_leaves_the_install_as_it_was(build, machine):
    machine.set_up()
    machine.add_torch("2.14.1+cpu")
    shutil.rmtree(machine.home / "index")
    assert "AVSR_TORCH_INDEX" in machine.set_up("--torch", build, status=1)
    assert machine.set_up() == ""
    assert machine.installs() == ["venv", "pip"]


def test_extras_are_added_once_and_kept(machine):
    machine.set_up("--with", "tts")
    machine.set_up("--with", "dev")
    assert machine.set_up("--with", "tts") == machine.set_up("--with", "dev") == machine.set_up() == ""
    machine.change_requirements()
    machine.set_up("--with", "tts")
    assert machine.installs() == ["venv", "pip", "pip", "pip"]
    assert machine.packages() == FOR_ANY_BUILD | BUILDS["cpu"] | {"piper-tts==1.8", "pytest==9.2"}


def test_the_test_script_asks_for_the_developers_tools(machine):
    machine.start(shutil.copy(ROOT / "tools/test.sh", machine.checkout / "tools")).communicate()
    assert "pytest==9.2" in machine.packages()


@pytest.mark.parametrize("options", ["--torch", "--torch cu118", "--with docs", "cpu"])
def test_a_wrong_option_installs_nothing(options, machine):
    assert "Usage" in machine.set_up(*options.split(), status=2)
    assert not (machine.home / "calls").exists()


def test_python_comes_from_conda_when_there_is_none(machine):
    (machine.home / ".pyenv").rename(machine.home / "hidden")
    assert "Put python3.12, conda or micromamba on PATH" in machine.set_up(status=1)
    machine.add_program("bin/conda", 'mkdir -p "$5" && ln -s "$HOME/hidden/versions/3.12.1/bin" "$5/bin"')
    assert "python=3.12 from conda-forge" in machine.set_up()


def test_no_way_to_get_uv_gives_one_message(machine):
    (machine.home / "bin/uv").unlink()
    shutil.rmtree(machine.home / ".pyenv")
    (message,) = machine.set_up(status=1).splitlines()
    assert "python3-pip" in message


@pytest.mark.parametrize(("skip", "first"), [(0, "my checkout/tools/venv/bin"), (1, "bin")])
def test_path_sh_puts_the_environment_first_unless_told_not_to(skip, first, machine):
    script = f'set -eu; AVSR_SKIP_SETUP={skip}; source "$0"; echo "${{PATH%%:*}}"'
    process = machine.start(machine.home / "bin/bash", "-c", script, machine.checkout / "egs2/TEMPLATE/path.sh")
    assert process.communicate()[0] == f"{machine.home / first}\n"
