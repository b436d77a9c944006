"""The rule for -o, through the commands that are quick to run."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from espnet_ext.cli.main import main
from espnet_ext.errors import UserError
from espnet_ext.files import replacing
from espnet_ext.media.mux import write_mp4
from espnet_ext.outputs import OutputFile, OutputFolder

ROVER = "rover hyp --unit word -o"
# Each with the name that its output gets in a folder.
COMMANDS = {ROVER: "fused.txt", "submit hyp --ids hyp -o": "submission.txt", "crop lips.mp4 --mouth -o": "lips.npy"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    Path("hyp").write_text("u1 red\n")
    write_mp4(np.zeros((3, 96, 96, 3), np.uint8), Path("lips.mp4"))


def avsr(command, output):
    return main([*command.split(), str(output)])


@pytest.mark.parametrize(("command", "name"), COMMANDS.items())
def test_a_command_replaces_its_own_output_and_nothing_that_the_user_made(command, name, capsys):
    output = Path("new", name)
    assert avsr(command, "new/") == 0
    output.chmod(0o600)
    assert avsr(command, "new") == avsr(command, output) == 0
    assert stat.S_IMODE(output.stat().st_mode) == 0o600 and list(Path("new").iterdir()) == [output]
    for path, message in ((output, "was changed after"), (Path(name), "avsr did not write it")):
        path.write_text("mine")
        assert avsr(command, path) == 1
        assert path.read_text() == "mine" and message in capsys.readouterr().err


def test_a_dash_never_names_a_folder(capsys):
    for command in ("slides hyp -o", "import . --unlabelled -o", "distort . clean -o", "convert hyp -o"):
        assert avsr(command, "-") == 1
        assert "cannot go to standard output" in capsys.readouterr().err
    Path("-").mkdir()
    assert avsr(ROVER, "-") == 0
    assert capsys.readouterr().out == "u1 red\n"


def test_slides_are_not_written_into_the_folder_that_is_read():
    Path("deck").mkdir()
    Path("deck/terms.txt").write_text("etcd\n")
    assert avsr("slides deck -o", "deck/") == 1
    assert list(Path("deck").iterdir()) == [Path("deck/terms.txt")]


def test_a_crop_does_not_replace_another_recording():
    Path("other.mp4").write_bytes(recording := Path("lips.mp4").read_bytes())
    assert avsr("crop lips.mp4 --mouth --size 48 -o", "other.mp4") == 1
    assert Path("other.mp4").read_bytes() == recording


@pytest.mark.parametrize("command", list(COMMANDS)[:2])
def test_an_empty_result_replaces_nothing(command):
    assert avsr(command, "out") == 0
    Path("hyp").write_text("u1\n")
    assert avsr(command, "out") == 1
    assert Path("out").read_text() == "u1 red\n"


def test_a_link_stays_and_its_target_is_written():
    Path("link").symlink_to("disk/out")
    assert avsr(ROVER, "link") == avsr(ROVER, "link") == 0
    assert Path("link").is_symlink() and Path("disk/out").read_text() == "u1 red\n"


def test_a_pipe_is_written_to():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert avsr(ROVER, "pipe") == 0
        assert reader.read() == "u1 red\n" and Path("pipe").is_fifo()


def test_standard_output_may_be_a_file_that_the_shell_appends_to():
    Path("log").write_text("before\n")
    with Path("log").open("a") as log:
        subprocess.run([sys.executable, "-m", "espnet_ext.cli", *ROVER.split(), "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text() == "before\nu1 red\n"


def test_an_edit_during_the_work_is_kept():
    output = OutputFile("out", "")
    output.write_text("first")
    with pytest.raises(UserError, match="was changed"), output.writing() as scratch:
        scratch.write_text("second")
        Path("out").write_text("edited")
    assert Path("out").read_text() == "edited"


def test_a_folder_is_replaced_until_something_is_added_to_it():
    def write(text):
        with OutputFolder(Path("link")).writing() as folder, replacing(folder) as scratch:
            scratch.mkdir()
            (scratch / "model").write_text(text)

    Path("disk").mkdir()
    Path("link").symlink_to("disk")
    write("first")
    write("second")
    Path("disk/notes").touch()
    with pytest.raises(UserError, match="was changed"):
        write("third")
    assert Path("link").is_symlink() and Path("disk/model").read_text() == "second"
