"""A packed audio-visual model with prompts, stored by the first release that had them."""

import shutil

import numpy as np
import pytest
import soundfile

from espnet_ext import Clip, load
from espnet_ext.errors import ClipError, UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.media.mux import write_mp4_with_sound
from tests import tiny, tiny_av
from tests.inference.test_packed import GOLDEN

MODEL = GOLDEN / "avsr_version_1"


@pytest.fixture(scope="module")
def transcriber():
    return load(MODEL, "cpu")


def described(folder, **changes):
    shutil.copytree(MODEL, folder)
    write_json(folder / "model.json", read_json(MODEL / "model.json") | changes)
    return folder


def test_a_stored_model_reads_as_it_did(transcriber):
    lips, sound = tiny.draw("red green"), tiny_av.sound("red green")
    assert np.allclose(tiny.encode(transcriber.model, lips, sound), np.load(MODEL.with_suffix(".npy")), atol=1e-3)
    assert transcriber.transcribe(Clip(sound, lips)).text == "red green"


def test_a_chosen_stream_is_all_that_is_read(transcriber, tmp_path):
    dubbed = tmp_path / "dubbed.mp4"
    write_mp4_with_sound(dubbed, tiny.draw("red green").frames, tiny_av.sound("green blue"))
    for streams, said in (("audio", "green blue"), ("video", "red green")):
        found = load(MODEL, streams=streams).transcribe(dubbed)
        assert (found.text, found.streams, found.notes) == (said, streams, ())
    assert transcriber.transcribe(dubbed).streams == "both"
    assert load(described(tmp_path / "model", streams="video")).transcribe(dubbed).text == "red green"


def test_a_file_with_no_usable_stream_gets_both_reasons(transcriber, tmp_path):
    soundfile.write(tmp_path / "sound.flac", np.zeros(8000), 8000)
    with pytest.raises(ClipError, match="video.* is silent"):
        transcriber.transcribe(tmp_path / "sound.flac")


def test_a_task_of_a_later_release_is_refused(tmp_path):
    with pytest.raises(UserError, match="has the task other"):
        load(described(tmp_path / "model", task="other"))
