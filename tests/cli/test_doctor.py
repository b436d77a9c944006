import re
import sys
import tomllib
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

from espnet_ext.cli import doctor
from espnet_ext.cli.main import main


def states(output):
    return {line.split()[1]: line.split()[0] for line in output.split("\n\n")[0].splitlines() if line[0] != " "}


@pytest.fixture
def two_libraries(monkeypatch):
    monkeypatch.setattr(doctor, "LIBRARIES", {"soxr": "soxr", "tqdm": "tqdm"})
    monkeypatch.setattr(doctor, "probe_training", lambda: "left out")


def test_a_fault_that_only_training_shows_is_found(monkeypatch, tmp_path, capsys):
    """A whole installation is checked where one is made, in tests/starter."""
    (tmp_path / "sitecustomize.py").write_text(
        "from espnet2.train.collate_fn import CommonCollateFn\n"
        "def refuse(*_): raise TypeError('the batch is not a tuple')\n"
        "CommonCollateFn.__call__ = refuse\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(doctor, "LIBRARIES", {"espnet": "espnet2"})
    assert main(["doctor"]) == 1
    output = capsys.readouterr().out
    assert [name for name, state in states(output).items() if state == "MISSING"] == ["training"]
    assert "TypeError: the batch is not a tuple" in output


def test_every_required_package_is_checked():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert set(doctor.LIBRARIES) == {Requirement(line).name for line in project["dependencies"]}


def test_all_faults_are_listed_in_one_go_with_their_fixes(two_libraries, monkeypatch, tmp_path, capsys):
    (tmp_path / "half_installed.py").write_text("raise OSError('libGL.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(doctor.LIBRARIES, "half", "half_installed")
    monkeypatch.setitem(sys.modules, "soxr", None)
    monkeypatch.setattr(doctor, "FACE_MODELS", ("no_such.tflite",))

    assert main(["doctor"]) == 1
    output = capsys.readouterr().out
    assert [name for name, state in states(output).items() if state == "MISSING"] == ["soxr", "half", "face"]
    assert states(output)["tqdm"] == "ok"
    assert "libGL.so.1" in output and "no_such.tflite" in output
    assert output.count(doctor.REINSTALL) == 3


def test_sctk_is_optional(two_libraries, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["doctor"]) == 0
    output = capsys.readouterr().out
    assert states(output)["SCTK"] == "optional"
    assert "conda-forge" in output


def test_a_second_opencv_is_a_fault(monkeypatch, tmp_path):
    metadata = tmp_path / "opencv_python-4.0.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Name: opencv-python\nVersion: 4.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(doctor.Missing, match=r"4\.0 \(opencv-python\) overwrite"):
        doctor.probe_opencv_build()


@pytest.fixture
def gpu_report(two_libraries, monkeypatch, tmp_path, capsys):
    """The doctor's status and its lines on the GPU, given the driver's answer and torch's build."""
    (tmp_path / "venv").mkdir()
    (tmp_path / "venv/setup.stamp").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla")

    def report(answer, cuda, kernels=None, prefix=tmp_path / "venv"):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setattr(sys, "prefix", str(prefix))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: kernels is not None)
        monkeypatch.setattr(doctor, "run_kernels", kernels)
        status = main(["doctor"])
        return status, re.search(r"^\w+ +GPU .*(\n .*)?", capsys.readouterr().out, re.MULTILINE)[0]

    return report


def no_kernel(device):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nCompile with ...")


@pytest.mark.parametrize(
    ("answer", "cuda", "kernels", "driver", "build"),
    [
        ("7.0, 580.65.06", "13.0", no_kernel, None, "cu126"),
        ("12.0, 580.65.06", "12.6", no_kernel, None, "cu130"),
        ("8.0, 535.104.05", "13.0", None, None, "cu126"),
        ("8.0, 515.65", "13.0", None, "525", "cu126"),
        ("8.0, 515.65", "12.6", None, "525", None),
        ("12.0, 570.86", "13.0", None, "580", None),
        ("9.0, 580.65.06", None, None, None, "cu130"),
        ("7.0, 535.104.05", None, None, None, "cu126"),
        ("9.0, 580.65.06", "12.6", None, None, None),
        ("No devices were found", None, None, None, None),
    ],
)
def test_each_fault_of_a_gpu_gets_its_own_fix(answer, cuda, kernels, driver, build, gpu_report, tmp_path):
    status, lines = gpu_report(answer, cuda, kernels)
    assert status == ("no kernel image" in lines) == (kernels is no_kernel)
    assert re.findall(r"to (\d+) or newer", lines) == ([driver] if driver else [])
    assert re.findall(rf"{tmp_path}/setup.sh --torch (\w+)", lines) == ([build] if build else [])


def test_an_environment_of_ones_own_is_mended_with_pip(gpu_report, tmp_path):
    _, lines = gpu_report("7.0, 580.65.06", "13.0", no_kernel, prefix=tmp_path)
    assert "setup.sh" not in lines and re.search(r"-m pip install torch==[\d.]+ .*/cu126$", lines)


def test_a_gpu_passes_only_if_its_sums_are_right(gpu_report, monkeypatch):
    def on_cpu(device, run_kernels=doctor.run_kernels):
        run_kernels("cpu")

    assert gpu_report("9.0, 580.65.06", "13.0", on_cpu)[1].endswith("kernels ran on Tesla")
    monkeypatch.setattr(torch.nn.functional, "conv3d", lambda *_: torch.zeros(7, 7, 7))
    assert gpu_report("9.0, 580.65.06", "13.0", on_cpu)[0] == 1


def test_locking_is_tried_where_the_experiment_will_be_and_leaves_nothing(two_libraries, tmp_path, capsys):
    assert main(["doctor", "--expdir", str(tmp_path / "not yet/exp")]) == 0
    assert re.search(rf"^ok +locking +in {tmp_path}: flock$", capsys.readouterr().out, re.MULTILINE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("words", "status", "state"), [(["--expdir", "."], 1, "MISSING"), ([], 0, "optional")])
def test_a_lock_that_keeps_nobody_out_is_a_fault_of_a_named_folder(
    words, status, state, two_libraries, monkeypatch, tmp_path, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    assert main(["doctor", *words]) == status
    output = capsys.readouterr().out
    assert states(output)["locking"] == state and "taken twice" in output
