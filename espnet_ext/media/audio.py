"""The one reader of sound: any recording as 16 kHz mono, in step with its pictures."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soxr
from av.container import InputContainer

from espnet_ext.errors import ClipError
from espnet_ext.media.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from espnet_ext.media.container import open_recording, picture_stream, revision, seconds
from espnet_ext.media.faults import Faults
from espnet_ext.media.packets import whole_packets
from espnet_ext.media.sound_blocks import decode_blocks
from espnet_ext.media.timeline import read_timeline
from espnet_ext.media.tracks import track_note, track_stream, tracks_by_preference

SEEK_MARGIN_S = 1.0  # a decoder needs a few packets to settle after a seek
SILENT_PEAK = 1e-4  # three steps of 16-bit sound: dither at most
NOTABLE_HOLE_S = 0.06  # a shorter one, with no damaged packet at it, is the jitter of a live recording


class Sound(NamedTuple):
    samples: np.ndarray  # float32 (640 * frames,), mono
    missing_s: float  # how much of it is silence put where the recording had nothing
    runs_over_s: float  # how far the recording goes on after the last frame, counted up to a second
    notes: tuple[str, ...] = ()  # on damage that was skipped
    track_note: str | None = None

    @property
    def frames(self) -> int:
        return len(self.samples) // SAMPLES_PER_FRAME


class SoundReader:
    """One pass over an audio track of an open recording. Time 0 is ``origin_s`` on the file's clock."""

    def __init__(
        self, container: InputContainer, path: Path, track: int | None, origin_s: float, faults: Faults
    ) -> None:
        self.track = choose_track(container, path, track)
        self._stream = track_stream(container, path, self.track)
        self._container, self._path, self._origin_s, self._faults = container, path, origin_s, faults
        self.found_s = 0.0  # how much of what was given came from the recording
        self.reached_s = 0.0  # where the latest sound that was decoded ends

    def runs(self, start_s: float = 0.0, length_s: float = math.inf) -> Iterator[np.ndarray]:
        """Short runs of float32 samples, end to end. A hole is silence, so the rest keeps its time."""
        resampler, rate = None, None
        for run_rate, run in self._placed(start_s, length_s):
            if run_rate != rate:
                if resampler:
                    yield resampler.resample_chunk(run[:0], last=True)
                rate = run_rate
                resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, num_channels=1)
            yield resampler.resample_chunk(run) if resampler else run
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def _placed(self, start_s: float, length_s: float) -> Iterator[tuple[int, np.ndarray]]:
        """Runs at the recording's own rates, with the holes filled and the overlaps cut."""
        window_start_s = self._origin_s + start_s
        from_s = window_start_s - SEEK_MARGIN_S if start_s > SEEK_MARGIN_S else 0.0
        if timeline := read_timeline(self._container, self._path):
            self._faults.joins_s += timeline.joins_within(self._origin_s, start_s, start_s + length_s)
        elif from_s:
            self._container.seek(int(from_s * av.time_base))
        packets = whole_packets(self._container, self._stream, self._path, from_s)
        done_s, rate, last_end_s, next_begin = 0.0, SAMPLE_RATE, None, -sys.maxsize
        for time_s, rate, samples, is_damaged in decode_blocks(packets, self._container.format.name):
            begin_s = time_s - self._origin_s
            self.reached_s = begin_s + len(samples) / rate
            hole_start_s = begin_s if last_end_s is None else min(last_end_s, begin_s)
            is_fault = is_damaged or begin_s - hole_start_s > NOTABLE_HOLE_S
            if is_fault and start_s <= begin_s and hole_start_s < start_s + length_s:
                self._faults.sound.append((hole_start_s, begin_s))
            last_end_s = self.reached_s
            position, begin = round(done_s * rate), round((time_s - window_start_s) * rate)
            if abs(begin - next_begin) == 1:  # half a sample, rounded the other way
                begin = next_begin
            next_begin = begin + len(samples)
            stop = round(min(length_s * rate, begin + len(samples)))
            yield from _silence(min(begin, stop) - position, rate)
            if (first := max(position, begin)) < stop:
                self.found_s += (stop - first) / rate
                yield rate, samples[first - begin : stop - begin]
            done_s = max(position, stop) / rate
            if self.reached_s >= start_s + length_s + 1:
                break
        if length_s < math.inf:
            yield from _silence(round(length_s * rate) - round(done_s * rate), rate)


def _silence(samples: int, rate: int) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, samples, rate):
        yield rate, np.zeros(min(rate, samples - start), np.float32)


def read_sound(path: Path, frames: int, start_s: float = 0.0, track: int | None = None) -> Sound:
    """The sound of ``frames`` video frames from ``start_s``, at exactly 640 samples each.

    Time 0 is the file's first picture, or its first sample if it has no video.
    """
    length_s, faults = frames / FPS, Faults()
    with open_recording(path) as container:
        reader = SoundReader(container, path, track, _first_picture_s(container, path, track), faults)
        samples = np.concatenate([np.zeros(0, np.float32), *reader.runs(start_s, length_s)])
        return Sound(
            fit_to_frames(samples, frames),
            max(0.0, length_s - reader.found_s),
            min(max(0.0, reader.reached_s - start_s - length_s), 1.0),
            faults.sound_notes(),
            track_note(container, reader.track),
        )


def count_sound_frames(path: Path, track: int | None = None) -> int:
    """How many video frames the sound lasts, rounded up. Packets are counted, since a header may not say."""
    with open_recording(path) as container:
        stream = track_stream(container, path, choose_track(container, path, track))
        packets = whole_packets(container, stream, path)
        ends = (seconds((packet.pts or 0) + (packet.duration or 0), packet) for packet in packets)
        frames = math.ceil(round((max(ends, default=0.0) - _first_picture_s(container, path, track)) * FPS, 3))
    if frames < 1:
        raise ClipError(f"{path} holds no sound.")
    return frames


def _first_picture_s(container: InputContainer, path: Path, track: int | None) -> float:
    timed_by = picture_stream(container) or track_stream(container, path, choose_track(container, path, track))
    return seconds(timed_by.start_time, timed_by)


def choose_track(container: InputContainer, path: Path, wanted: int | None = None) -> int:
    """By default, what a player plays. If that is silent, as a screen recorder's desktop is, the next that is not."""
    if wanted is not None:
        return wanted
    tracks = tracks_by_preference(container) or [1]
    audible = (track for track in tracks if len(tracks) > 1 and _is_audible(path, track, revision(path)))
    return next(audible, tracks[0])


@lru_cache(maxsize=256)  # a recording is opened for each of its segments
def _is_audible(path: Path, track: int, _revision: object) -> bool:
    with suppress(ClipError), open_recording(path) as container:
        packets = whole_packets(container, track_stream(container, path, track), path)
        return any(not is_silent(block.samples) for block in decode_blocks(packets, container.format.name))
    return False


def is_silent(samples: np.ndarray) -> bool:
    """As the track of a camera without a microphone is."""
    return bool(np.abs(samples).max(initial=0) < SILENT_PEAK)


def fit_to_frames(samples: np.ndarray, frames: int) -> np.ndarray:
    """Cut the end, or pad it with silence, to leave exactly 640 samples a frame."""
    wanted = frames * SAMPLES_PER_FRAME
    return np.pad(samples[:wanted], (0, max(0, wanted - len(samples))))
