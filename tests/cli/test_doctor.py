import sys
import tomllib
from pathlib import Path

import pytest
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
