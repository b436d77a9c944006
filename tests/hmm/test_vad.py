from random import Random

import numpy as np
import pytest

from espnet_ext.corpora.generated.drawn_speech import synthesise_voice, time_sentence
from espnet_ext.hmm.features import FeatureSettings, Observed, observe
from espnet_ext.hmm.vad import with_speech
from tests.tiny_hmm import SIZE, random_model, speak

MODEL = random_model(spread=4)
VOICE = synthesise_voice(time_sentence(["map", "five", "show"], Random(1)), 150, Random(3))
TIMES_S = np.arange(48000) / 16000


def hiss(slope, samples=48000):
    """Of unit power, which falls as this power of the frequency: 0 is white, 1 pink and 2 brown."""
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=samples))
    noise = np.fft.irfft(spectrum * np.fft.rfftfreq(samples, 1 / 16000).clip(20) ** (-slope / 2), samples)
    return noise / noise.std()


def heard(samples):
    return observe(samples.astype(np.float32), None, None, FeatureSettings())


@pytest.mark.parametrize("level", [0.001, 0.2])
@pytest.mark.parametrize("slope", [-1, 0, 1, 2])
def test_hiss_is_no_speech_but_a_voice_as_loud_is(slope, level):
    noise = hiss(slope, len(VOICE))
    assert heard(level * noise) and not with_speech(MODEL, heard(level * noise))
    assert with_speech(MODEL, heard(level * (noise + VOICE / VOICE.std())))


@pytest.mark.parametrize(
    "noise",
    [hiss(1) * TIMES_S, hiss(1) * (TIMES_S > 1), hiss(1) + 20 * (TIMES_S == 1), np.sin(2 * np.pi * 60 * TIMES_S)],
    ids=["fade", "start", "click", "hum"],
)
def test_other_steady_noise_is_no_speech(noise):
    assert not with_speech(MODEL, heard(0.03 * noise))


def test_one_sentence_in_a_long_hiss_is_speech():
    samples = hiss(0, 20 * 16000)
    samples[160000:][: len(VOICE)] += VOICE / VOICE.std()
    assert with_speech(MODEL, heard(0.03 * samples))


def test_a_clip_that_may_be_one_vowel_is_kept():
    assert with_speech(MODEL, heard(0.03 * hiss(1, 4800)))


def test_the_lips_decide_where_the_sound_has_no_speech():
    random = np.random.default_rng(0)
    talking = speak(MODEL, ["cab", "be", "ka"] * 3, random)[0]["video"]
    resting = Observed(random.normal(0, 0.5, (len(talking.values), SIZE)), talking.present)
    for sound in (heard(0.03 * hiss(0)), {}):
        assert list(with_speech(MODEL, sound | {"video": talking})) == ["video"]
        assert not with_speech(MODEL, sound | {"video": resting})
    assert list(with_speech(MODEL, heard(VOICE) | {"video": resting})) == ["audio", "video"]
