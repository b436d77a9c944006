"""Which channels and which audio track the speech is taken from."""

import numpy as np
import pytest
import soundfile

from espnet_ext.errors import ClipError
from espnet_ext.media.audio import read_sound
from espnet_ext.media.long_sound import read_outline, stream_sound
from tests.media.recordings import beep, beep_time, ffmpeg

TIME_S = np.arange(4 * 16000) / 16000
HUM = 0.1 * np.sin(2 * np.pi * 50 * TIME_S)


def hiss(seed):
    return np.random.default_rng(seed).normal(0, 0.1, len(TIME_S))


def syllables(seed):
    return hiss(seed) * np.maximum(0, np.sin(2 * np.pi * 3 * TIME_S + seed))


def mixed(tmp_path, *channels):
    soundfile.write(tmp_path / "a.wav", np.stack(channels, axis=1), 16000, "FLOAT")
    return read_sound(tmp_path / "a.wav", 100).samples


@pytest.mark.parametrize(
    "right",
    [syllables(1), syllables(2), 0 * HUM, 0.01 * hiss(3), np.roll(syllables(1), 9)],
    ids=["same", "other_speaker", "silent", "faint_hiss", "further_away"],
)
def test_ordinary_channels_give_their_mean(tmp_path, right):
    np.testing.assert_allclose(mixed(tmp_path, syllables(1), right), (syllables(1) + right) / 2, atol=1e-7)


def test_an_inverted_channel_adds_to_the_speech_under_louder_hum(tmp_path):
    speech = syllables(1) * (np.abs(TIME_S - 2.1) > 0.9)  # the long pause does not bring the hum back
    np.testing.assert_allclose(mixed(tmp_path, speech + HUM, HUM - speech), speech, atol=1e-6)


def test_an_intro_in_phase_and_inverted_speech_are_both_kept(tmp_path):
    samples = mixed(tmp_path, syllables(1), np.where(TIME_S < 1, 1, -1) * syllables(1))
    kept = np.abs(TIME_S - 1.1) > 0.11
    np.testing.assert_allclose(samples[kept], syllables(1)[kept], atol=1e-6)


@pytest.mark.parametrize("noise", [2 * hiss(2), 0.5 * np.sign(np.sin(2 * np.pi * 1200 * TIME_S))])
def test_a_channel_of_loud_hiss_or_timecode_is_left_out(tmp_path, noise):
    np.testing.assert_allclose(mixed(tmp_path, noise, syllables(1)), syllables(1), atol=1e-6)


def test_the_centre_of_surround_sound_outweighs_each_other_channel(tmp_path):
    speech, music = syllables(1), syllables(2)
    mixed(tmp_path, music, music, speech, 3 * HUM, 0 * HUM, 0 * HUM)
    path = ffmpeg("-ch_layout 5.1 -i", tmp_path / "a.wav", tmp_path / "a.flac")
    np.testing.assert_allclose(read_sound(path, 100).samples, speech / 2 + music / 4, atol=1e-4)


@pytest.fixture
def screen_recording(tmp_path):
    silence = "-f lavfi -t 4 -i anullsrc"
    options = "-map 0 -map 1 -map 2 -metadata:s:a:1 title=Microphone -metadata:s:a:2 language=deu -c:a flac"
    return ffmpeg(silence, beep(1), beep(3), options, tmp_path / "a.mkv")


def test_a_silent_track_is_passed_over_unless_it_is_asked_for(screen_recording):
    sound = read_sound(screen_recording, 100)
    assert sound.track_note == "Audio track 2 (Microphone) was read, not 1 or 3 (deu)."
    talks = [np.concatenate(list(stream_sound(screen_recording, track))) for track in (None, 3)]
    assert [beep_time(each) for each in (sound.samples, *talks)] == pytest.approx([1, 1, 3], abs=0.01)
    assert not read_sound(screen_recording, 100, track=1).samples.any()


@pytest.mark.parametrize("track", [0, -1, 4])
def test_a_wrong_track_gets_the_list(screen_recording, track):
    with pytest.raises(ClipError, match=rf"no audio track {track} .* 1, 2 \(Microphone\), 3 \(deu\)"):
        read_outline(screen_recording, track)
