"""Recordings that were appended to each other, or whose timestamps jump: sound and pictures must stay together."""

import numpy as np
import pytest

from espnet_ext.media.audio import count_sound_frames, read_sound
from espnet_ext.media.long_sound import read_outline, stream_sound
from espnet_ext.media.video import read_pictures, stored_frame_times
from tests.media.recordings import beep, ffmpeg, flash

TS = "-c:v libx264 -preset veryfast -g 25 -c:a aac"


def onsets_s(is_on, rate):
    on = np.flatnonzero(is_on)
    return (on[np.diff(on, prepend=-rate) > rate / 2] / rate).tolist()


def beeps_s(samples):
    return onsets_s(np.abs(samples) > 0.2, 16000)


def flashes_s(path, *span):
    return onsets_s([picture.rgb().mean() > 128 for picture in read_pictures(path, *span)], 25)


def appended(*parts):
    joined = parts[0].with_stem("joined")
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    return joined


@pytest.mark.parametrize(
    ("suffix", "first", "second"),
    [
        ("ts", TS, TS),
        ("ts", TS, f"{TS} -output_ts_offset 5000"),
        ("ts", f"{TS} -output_ts_offset 5000", TS),
        ("ts", TS, f"{TS} -ar 22050 -ac 2 -s 64x48"),
        ("ts", TS, "-c:v mpeg2video -c:a mp2"),
        ("ts", TS, f"{TS} -mpegts_start_pid 0x300"),
        ("mpg", "", ""),
        ("mkv", TS, TS),
        ("flv", TS, TS),
        ("mp4", TS, f"{TS} -ar 22050 -movflags faststart"),
        ("avi", "-c:a pcm_s16le", "-c:a pcm_s16le"),
    ],
    ids=["restart", "forward", "back", "rate_and_size", "codecs", "identifiers", "mpg", "mkv", "flv", "mp4", "avi"],
)
def test_appended_parts_follow_on_for_every_reader(tmp_path, suffix, first, second):
    one = ffmpeg(flash(1), beep(1, rate=48000), first, tmp_path / f"1.{suffix}")
    path = appended(one, ffmpeg(flash(3), beep(3, rate=48000), second, tmp_path / f"2.{suffix}"), one)
    shown = flashes_s(path)
    assert shown == pytest.approx([1, 7, 9], abs=0.2)
    sound = read_sound(path, count_sound_frames(path))
    assert beeps_s(sound.samples) == pytest.approx(shown, abs=0.04)
    assert len(sound.notes) == 1 and sound.notes[0].startswith("The timestamps jump at 0:00:04.")
    outline = read_outline(path)
    heard = np.subtract(beeps_s(np.concatenate(list(stream_sound(path)))), outline.picture_start_s)
    assert heard == pytest.approx(shown, abs=0.04)
    assert [outline.length_s, stored_frame_times(path)[-1]] == pytest.approx([12, 12], abs=0.25)
    for start_s in (6.4, 8.4):
        expected = [time_s - start_s for time_s in shown if 0 < time_s - start_s < 1.2]
        assert flashes_s(path, start_s, start_s + 1.2) == pytest.approx(expected)
        assert beeps_s(read_sound(path, 30, start_s).samples) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(("pictures_s", "sound_s"), [(2, 4), (4, 2)])
def test_the_next_part_starts_after_the_longer_stream(tmp_path, pictures_s, sound_s):
    uneven = ffmpeg(flash(1, pictures_s), beep(1, sound_s, 48000), TS, tmp_path / "1.ts")
    path = appended(uneven, ffmpeg(flash(), beep(rate=48000), TS, tmp_path / "2.ts"))
    assert flashes_s(path) == pytest.approx([1, 7], abs=0.1)
    assert beeps_s(read_sound(path, 200).samples) == pytest.approx(flashes_s(path), abs=0.04)


def test_a_short_loss_of_the_signal_keeps_its_length(tmp_path):
    parts = [ffmpeg(flash(), beep(), TS, f"-output_ts_offset {at_s}", tmp_path / f"{at_s}.ts") for at_s in (1, 10)]
    path = appended(*parts)
    sound = read_sound(path, 325)
    assert [*flashes_s(path), *beeps_s(sound.samples)] == pytest.approx([3, 12, 3, 12], abs=0.04)
    assert "skipped from 0:00:04.0" in sound.notes[0] and "to 0:00:08.9" in sound.notes[0]


def test_a_long_hole_in_one_stream_is_no_jump(tmp_path):
    path = ffmpeg(flash(19, 20), beep(19, 20), TS, "-af aselect='not(between(t,2,17))'", tmp_path / "a.ts")
    assert [*flashes_s(path), *beeps_s(read_sound(path, 500).samples)] == pytest.approx([19, 19], abs=0.04)


def test_one_wild_timestamp_moves_nothing(tmp_path):
    path = ffmpeg(flash(), beep(rate=48000), TS, tmp_path / "a.ts")
    data = bytearray(path.read_bytes())
    sound_header = data.index(b"\x00\x00\x01\xc0", len(data) // 3)
    data[sound_header + 10] ^= 0x40  # 50 minutes
    path.write_bytes(data)
    assert [*flashes_s(path), *beeps_s(read_sound(path, 100).samples)] == pytest.approx([3, 3], abs=0.04)
    assert sum(map(len, stream_sound(path))) / 16000 == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize(
    ("suffix", "second"),
    [
        ("ogg", ""),
        ("ogg", "-ar 22050 -ac 1"),
        ("ogg", "-c:a libopus"),
        ("opus", "-ac 1"),
        ("aac", "-ar 32000 -ac 1"),
        ("ac3", "-ar 32000 -ac 1"),
        ("mp3", "-ar 32000 -ac 1"),
        ("webm", ""),
        ("wav", ""),
        ("wav", "-ar 22050 -ac 1 -c:a pcm_s24le"),
        ("flac", "-ar 22050 -ac 1"),
        ("aiff", "-ar 22050"),
        ("m4a", "-ar 22050"),
    ],
)
def test_a_chain_of_sound_files_is_read_whole_at_each_links_pitch(tmp_path, suffix, second):
    one = ffmpeg(beep(1, rate=48000, channels=2), tmp_path / f"1.{suffix}")
    path = appended(one, ffmpeg(beep(3, rate=48000, channels=2), second, tmp_path / f"2.{suffix}"), one)
    for samples in (np.concatenate(list(stream_sound(path))), read_sound(path, count_sound_frames(path)).samples):
        assert beeps_s(samples) == pytest.approx([1, 7, 9], abs=0.2)
        assert len(samples) / 16000 == pytest.approx(12, abs=0.25)
    segment = read_sound(path, 50, 6.0)
    assert beeps_s(segment.samples) == pytest.approx([1], abs=0.1)
    assert np.abs(np.fft.rfft(segment.samples)).argmax() / 2 == pytest.approx(1000, abs=2)
