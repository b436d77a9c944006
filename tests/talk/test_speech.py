"""The VAD on real speech."""

import numpy as np
import pytest
import soundfile

from espnet_ext.talk.speech import find_speech, level_speech
from tests.media.recordings import ffmpeg

pytestmark = pytest.mark.grid


@pytest.fixture(scope="module")
def sentence(mandarin_talks):
    samples = soundfile.read(min((mandarin_talks / "dev/audio").glob("*.flac")))[0]
    return (0.1 * samples / samples.std())[: len(samples) // 640 * 640]


def jingle(length):
    return sum(0.25 * np.sin(2 * np.pi * hertz * np.arange(length) / 16000) for hertz in (440, 554, 659))


def written(path, samples):
    soundfile.write(path, samples, 16000)
    return path


def is_speech(path):
    speech = find_speech(path)
    return np.isin(np.arange(speech.frames), [frame for span in speech.spans for frame in range(*span)])


@pytest.mark.parametrize("neighbour", ["speaker", "jingle"])
def test_speech_50_db_under_its_neighbours_is_found(tmp_path, sentence, neighbour):
    loud = sentence if neighbour == "speaker" else jingle(len(sentence))
    alone = is_speech(written(tmp_path / "alone.wav", sentence))
    between = is_speech(written(tmp_path / "between.wav", np.r_[loud, sentence / 316, loud])).reshape(3, -1)[1]
    assert alone.mean() > 0.5 and between[alone].mean() > 0.9


def test_a_long_pause_is_not_raised_into_speech(tmp_path, sentence):
    room = np.random.default_rng(0).normal(0, 0.001, len(sentence))
    assert not is_speech(written(tmp_path / "a.wav", np.r_[sentence, room, sentence])).reshape(3, -1)[1].any()


def test_only_quiet_speech_is_raised_for_the_model(sentence):
    room = np.random.default_rng(0).normal(0, 0.001, len(sentence))
    even = np.r_[sentence, room, sentence].astype(np.float32)
    assert np.array_equal(level_speech(even), even)
    uneven = np.r_[jingle(len(sentence)), sentence / 100].astype(np.float32)
    music, speech = level_speech(uneven).reshape(2, -1)
    assert np.array_equal(music, uneven[: len(music)])
    assert 0.05 < speech.std() < 0.2 and np.corrcoef(speech, sentence)[0, 1] > 0.98


def test_the_track_with_the_speech_is_chosen_and_named(tmp_path, sentence):
    desktop, microphone = written(tmp_path / "1.wav", jingle(len(sentence))), written(tmp_path / "2.wav", sentence)
    path = ffmpeg(
        "-i", desktop, "-i", microphone, "-i", microphone, "-map 0 -map 1 -map 2 -c:a flac", tmp_path / "a.mkv"
    )
    speech = find_speech(path)
    assert (speech.track, speech.spans) == (2, find_speech(microphone).spans)
    assert speech.notes == ("Audio track 2 was read, not 1 or 3. --track chooses another.",)
    assert find_speech(path, track=1)[::2] == ([], ())
