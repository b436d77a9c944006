import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from espnet_ext.cli.main import main
from espnet_ext.media.video import read_pictures
from tests.lips.scenes import SLIDE, crop, difference, mean_face_points, talker
from tests.media.recordings import write_video


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("crop") / "talk.mp4", talker(20))


def avsr_crop(*words):
    return main(["crop", *map(str, words)])


def test_the_command_prints_one_line_and_no_tracker_logs(video, tmp_path):
    output = tmp_path / "new/out.npy"
    command = [sys.executable, "-m", "espnet_ext.cli", "crop", video, "-o", output]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("", f"{output}: 20 frames of 96x96\n")
    assert np.array_equal(np.load(output), crop(video).frames[:, 8:104, 8:104])


def test_no_program_on_the_path_is_needed(video, tmp_path):
    command = [sys.executable, "-m", "espnet_ext.cli", "crop", video, "--speed", "1.1", "-o", tmp_path / "out.mp4"]
    subprocess.run(command, env=os.environ | {"PATH": str(tmp_path)}, check=True)
    assert len(list(read_pictures(tmp_path / "out.mp4"))) == 18


def test_every_format_takes_size_and_speed(video, tmp_path):
    for name in ("out.NPY", "out.mp4", "out.png"):
        assert avsr_crop(video, "-o", tmp_path / name, "--size", 64, "--speed", 0.9) == 0
    frames = np.load(tmp_path / "out.NPY")
    assert frames.shape == (22, 64, 64, 3)
    assert difference(frames, [picture.rgb() for picture in read_pictures(tmp_path / "out.mp4")]) < 3
    assert Image.open(tmp_path / "out.png").format == "PNG"


def test_landmarks_and_mouth_need_no_face(tmp_path):
    slide = write_video(tmp_path / "slide.mp4", [SLIDE] * 5)
    np.save(tmp_path / "points.npy", [mean_face_points() / 2] * 5)
    for options in (["--mouth"], ["--landmarks", tmp_path / "points.npy"]):
        assert avsr_crop(slide, "-o", tmp_path / "out.npy", *options) == 0
        assert difference(np.load(tmp_path / "out.npy"), SLIDE[:96, :96]) < 3


def test_a_long_gap_is_reported(tmp_path, capsys):
    assert avsr_crop(write_video(tmp_path / "a.mp4", talker(5) + [SLIDE] * 20), "-o", tmp_path / "out.npy") == 0
    assert "No face in 20 of 25 frames" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.gif", [], ".npy, .mp4, .png"),
        ("out.npy", ["--size", 100], "48, 64, 80, 96, 112"),
        ("out.npy", ["--mouth", "--size", 112], "48, 64, 80, 96."),
        ("out.npy", ["--speed", 0], "out of range"),
        ("out.npy", ["--region", "10,10,200,200"], "fractions"),
        ("out.npy", ["--region", "0,0,0.2,0.2"], "No face found in the region"),
        ("out.npy", ["--landmarks", "absent.npy"], "absent.npy"),
        ("out.npy", ["--landmarks", "absent.npy", "--region", "0,0,1,1"], "Leave out --region"),
    ],
)
def test_a_mistake_gets_a_message_and_no_output(video, tmp_path, capsys, name, options, message):
    assert avsr_crop(video, "-o", tmp_path / name, *options) != 0
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_unwritable_place_is_named(video, capsys):
    assert avsr_crop(video, "--mouth", "-o", video / "out.npy") != 0
    assert "Cannot write" in capsys.readouterr().err


def test_inputs_are_never_overwritten(video, tmp_path, capsys):
    before, points = video.read_bytes(), tmp_path / "points.npy"
    np.save(points, [mean_face_points()] * 20)
    (tmp_path / "link.mp4").symlink_to(video)
    for words in ([video, "-o", video], [tmp_path / "link.mp4", "-o", video], [video, "-o", points]):
        assert avsr_crop(*words, "--landmarks", points) != 0
        assert "would destroy an input" in capsys.readouterr().err
    assert video.read_bytes() == before
