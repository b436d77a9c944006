"""Damage is skipped, the rest keeps its time, and the user is told when it was."""

import re

import numpy as np
import pytest

from espnet_ext.errors import ClipError
from espnet_ext.media.audio import read_sound
from espnet_ext.media.faults import Faults
from espnet_ext.media.long_sound import stream_sound
from espnet_ext.media.video import read_pictures, sample_pictures
from tests.media.recordings import beep, beep_time, cut_in_half, ffmpeg

HISS_AND_BEEP = f"{beep(7, 8, 48000)} -f lavfi -i anoisesrc=d=8:a=0.05:seed=1 -filter_complex amix=normalize=0"
BUSY = "-f lavfi -i testsrc2=s=160x120:r=25:d=8 -c:v libx264 -preset ultrafast -g 25"


def times_s(note):
    return [60 * int(minutes) + float(seconds) for minutes, seconds in re.findall(r"0:(\d\d):(\d\d\.\d\d)", note)]


def overwrite_middle(path, count):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + count] = bytes(count)
    path.write_bytes(data)
    return path


def read_as_talk(path):
    faults = Faults()
    return np.concatenate(list(stream_sound(path, faults=faults))), faults.sound_notes()


@pytest.mark.parametrize("codec", ["ac3", "aac", "mp2"])
def test_a_lost_datagram_costs_only_its_own_sound(tmp_path, codec):
    path = ffmpeg(HISS_AND_BEEP, f"-c:a {codec}", tmp_path / "a.ts")
    whole, no_notes = read_as_talk(path)
    data = path.read_bytes()
    middle = len(data) // 2 // 188 * 188
    path.write_bytes(data[:middle] + data[middle + 7 * 188 :])
    samples, (note,) = read_as_talk(path)
    assert no_notes == () and len(samples) == pytest.approx(len(whole), abs=2)
    assert beep_time(samples) == pytest.approx(beep_time(whole), abs=0.001)
    assert times_s(note) == pytest.approx([4, 4], abs=0.4)
    in_recipe = read_sound(path, 190)
    assert in_recipe.notes == (note,) and np.array_equal(in_recipe.samples[:-640], samples[: 189 * 640])
    assert read_sound(path, 25, 1.0).notes == read_sound(path, 25, 6.0).notes == ()


@pytest.mark.parametrize("name", ["a.m4a", "a.flac", "a.ogg", "a.opus"])
def test_a_bad_sector_is_skipped_and_timed(tmp_path, name):
    samples, (note,) = read_as_talk(overwrite_middle(ffmpeg(HISS_AND_BEEP, tmp_path / name), 2000))
    start_s, end_s = times_s(note)
    assert beep_time(samples) == pytest.approx(7, abs=0.01)
    assert 2.9 < start_s < end_s < 6.1
    middle = round((start_s + end_s) / 2 * 16000)
    assert np.abs(samples[middle - 40 : middle + 40]).max() < 2e-3


@pytest.mark.parametrize("name", ["a.mp3", "a.ac3"])
def test_sound_without_timestamps_keeps_its_time_after_a_bad_sector(tmp_path, name):
    path = ffmpeg(HISS_AND_BEEP, tmp_path / name)
    samples, (note,) = read_as_talk(overwrite_middle(path, path.stat().st_size // 8))
    assert times_s(note) == pytest.approx([4, 5], abs=0.1)
    assert 5.5 + beep_time(samples[88000:]) == pytest.approx(7, abs=0.1)


def test_damaged_pictures_are_held_and_timed(tmp_path):
    path, faults = ffmpeg(BUSY, tmp_path / "a.mp4"), Faults()
    whole = [picture.rgb() for picture in read_pictures(path, faults=faults)]
    assert faults.picture_note() is None
    shown = [picture.rgb() for picture in read_pictures(overwrite_middle(path, 8000), faults=faults)]
    start_s, end_s = times_s(faults.picture_note())
    changed_s = np.flatnonzero([not np.array_equal(*pair) for pair in zip(whole, shown, strict=True)]) / 25
    assert start_s == pytest.approx(changed_s[0], abs=0.05) and start_s < end_s < 6.1 and changed_s[-1] < 6


@pytest.mark.parametrize(
    ("name", "options"), [("a.m4a", "-movflags faststart"), ("a.mka", ""), ("a.wav", ""), ("a.avi", "-c:a pcm_s16le")]
)
def test_a_talk_may_lack_its_tail_but_a_clip_may_not(tmp_path, name, options):
    path = ffmpeg("-f lavfi -i anoisesrc=d=10:seed=1", options, tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    samples, (note,) = read_as_talk(path)
    assert "truncated" in note and times_s(note) == pytest.approx([len(samples) / 16000, 10], abs=0.15)
    assert len(samples) / 16000 == pytest.approx(9, abs=0.3)
    with pytest.raises(ClipError, match="truncated"):
        read_sound(path, 250)
    with pytest.raises(ClipError, match="truncated"):
        read_as_talk(cut_in_half(path))


def test_slides_are_sampled_up_to_a_lost_tail(tmp_path):
    path = ffmpeg(BUSY, "-movflags faststart", tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 85 // 100])
    assert len(list(sample_pictures(path, 1.0))) == 7


def test_tags_and_an_unstated_length_are_no_damage(tmp_path):
    part = ffmpeg(beep(), "-write_id3v1 1 -metadata title=a", tmp_path / "a.mp3").read_bytes()
    (tmp_path / "both.mp3").write_bytes(2 * part)
    piped = ffmpeg(beep(), "-seekable 0", tmp_path / "piped.wav")
    assert piped.read_bytes()[4:8] == b"\xff" * 4
    assert read_as_talk(tmp_path / "both.mp3")[1] == read_as_talk(piped)[1] == ()
