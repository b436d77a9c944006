"""``espnet_ext.load``: its names, and arrays in place of files."""

import subprocess
import sys
from dataclasses import replace
from random import Random
from unittest.mock import patch

import numpy as np
import pytest

import espnet_ext
from espnet_ext import Clip, ClipError, Transcriber, UserError, load
from espnet_ext.corpora.generated.drawn_speech import SPEAKERS, synthesise_voice
from tests import tiny, tiny_av
from tests.inference.test_packed import GOLDEN
from tests.inference.test_packed_hmm import SAID, SCRIPT


def test_importing_the_package_imports_nothing_else():
    code = "import importlib, sys; before = set(sys.modules); import espnet_ext; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["espnet_ext"]


def test_each_public_name_is_there():
    assert [getattr(espnet_ext, name).__name__ for name in espnet_ext.__all__] == espnet_ext.__all__
    assert not hasattr(espnet_ext, "Recogniser")


def test_the_kind_of_array_chooses_the_stream():
    transcriber, sound, lips = load(GOLDEN / "avsr_version_1"), tiny_av.sound("green blue"), tiny.draw("red green")
    arrays = sound.astype(np.float64), lips.frames, Clip(tiny_av.sound("red green"), lips)
    found = [(each.text, each.streams, each.length_s) for each in map(transcriber.transcribe, arrays)]
    assert found == [("green blue", "audio", 0.4), ("red green", "video", 0.4), ("red green", "both", 0.4)]


def test_lips_may_be_bare_crops_or_as_stored():
    transcriber, sound, lips = load(GOLDEN / "avsr_version_1"), tiny_av.sound("red green"), tiny.draw("red green")
    found = [(each.text, each.streams) for each in map(transcriber.transcribe, (lips, Clip(sound, lips.frames)))]
    assert found == [("red green", "video"), ("red green", "both")]


def test_sound_that_outlasts_the_lips_is_not_dropped():
    found = load(GOLDEN / "avsr_version_1").transcribe(Clip(tiny_av.sound("red green blue"), tiny.draw("red")))
    assert (found.text, found.length_s) == ("red green blue", 0.6)
    assert found.notes == ("The lips end at 0.20 s. Only the sound is used from there.",)


def test_sound_past_the_longest_clip_is_read_in_windows():
    voice, sound = synthesise_voice(SCRIPT, SPEAKERS["ada"].pitch_hz, Random(3)), np.zeros(410 * 16000, np.float32)
    for start_s in (2, 405):
        sound[start_s * 16000 :][: len(voice)] = voice
    found = load(GOLDEN / "hmm_version_1").transcribe(sound)
    assert (found.text, found.length_s) == (f"{SAID} {SAID}", 410)
    truth = [start_s + word.start_s for start_s in (2, 405) for word in SCRIPT.words]
    assert [word.start_s for word in found.words] == pytest.approx(truth, abs=0.1)


def test_windows_are_no_longer_than_the_model_takes():
    model = load(GOLDEN / "hmm_version_1").model
    model.capabilities = replace(model.capabilities, longest_s=5)
    crops = np.random.default_rng(0).integers(0, 256, (300, 64, 64, 3), np.uint8)
    with patch.object(model, "encode", wraps=model.encode) as encode:
        found = Transcriber(model, streams="video").transcribe(crops)
    assert [call.args[0][0].frames for call in encode.call_args_list] == [122, 122, 122]
    assert found.length_s == 12


def test_lip_crops_can_be_split():
    found = load(GOLDEN / "version_1").transcribe(tiny.draw("red green").frames, split=True)
    assert [(word.text.strip(), word.start_s < 0.2) for word in found.words] == [("red", True), ("green", False)]


@pytest.mark.parametrize(
    ("array", "error", "message"),
    [
        (np.zeros(16000, np.int16), UserError, "not int16"),
        (np.zeros((16000, 2)), UserError, "one channel"),
        (np.full(16000, np.nan), UserError, "finite"),
        (np.zeros((5, 48, 48, 3)), UserError, "must be uint8"),
        (np.zeros((5, 48, 64, 3), np.uint8), UserError, "side, side"),
        (np.zeros((5, 48, 48), np.uint8), UserError, "Lip crops must be"),
        (np.full(16000, 9000.0), UserError, "reaches 9000"),
        (["a.mp4", "b.mp4"], UserError, "Cannot transcribe a list"),
        (Clip([0.0] * 16000), UserError, "Cannot transcribe a list"),
        (np.zeros(100), ClipError, "shorter than one frame"),
        (np.zeros(16000), ClipError, "have no video"),
    ],
)
@pytest.mark.parametrize("split", [False, True])
def test_an_array_that_cannot_be_read_is_refused(array, error, message, split):
    with pytest.raises(error, match=message):
        load(GOLDEN / "version_1").transcribe(array, split=split)


@pytest.mark.parametrize(("region", "message"), [((0, 0, 1), "not four numbers"), ((10, 10, 40, 40), "not pixels")])
def test_a_wrong_region_is_refused(region, message):
    with pytest.raises(UserError, match=message):
        load(GOLDEN / "version_1").transcribe("clip.mp4", region=region)


@pytest.mark.parametrize(("name", "value"), [("device", "gpu"), ("script", "hans")])
def test_a_wrong_choice_is_refused(name, value):
    with pytest.raises(UserError, match=f"There is no {name} '{value}'"):
        load(GOLDEN / "version_1", **{name: value})
