"""Reading the sound of a recording of any length, a little at a time.

Time 0 is where a player starts: at the first picture or the first sample, whichever comes first.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soxr
from av.container import InputContainer

from espnet_ext.media.audio import mono_chunks, sound_stream
from espnet_ext.media.clock import SAMPLE_RATE
from espnet_ext.media.container import length_is_guessed, open_recording, picture_stream, seconds
from espnet_ext.media.video import CLOCK_RESET_S


class Outline(NamedTuple):
    length_s: float
    has_sound: bool
    picture_start_s: float | None  # None without a moving picture


def read_outline(path: Path, track: int | None = None) -> Outline:
    """From the header, with no decoding."""
    with open_recording(path) as container:
        if track is not None:
            sound_stream(container, path, track)
        picture = picture_stream(container)
        ends = (
            seconds(packet.pts, packet.stream) - _origin_s(container) for packet in container.demux() if packet.stream
        )
        # A browser's recorder leaves the length out.
        stated = None if length_is_guessed(container, path) else container.duration
        return Outline(
            stated / av.time_base if stated else max(ends, default=0.0),
            bool(container.streams.audio),
            None if picture is None else max(0.0, seconds(picture.start_time, picture) - _origin_s(container)),
        )


def stream_sound(path: Path, track: int | None = None) -> Iterator[np.ndarray]:
    """Short runs of float32 mono sound at 16 kHz. A hole in the recording is silence, so the rest keeps its time."""
    with open_recording(path) as container:
        stream = sound_stream(container, path, track)
        rate = stream.codec_context.sample_rate or SAMPLE_RATE
        resampler = soxr.ResampleStream(rate, SAMPLE_RATE, num_channels=1)
        for run in _end_to_end(mono_chunks(container, stream, rate, path), _origin_s(container), rate):
            yield resampler.resample_chunk(run)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


class SoundCursor:
    """Cuts pieces out of a recording's sound, front to back. It holds only the latest, and never seeks."""

    def __init__(self, path: Path, track: int | None = None) -> None:
        self._runs = stream_sound(path, track)
        self._held = np.zeros(0, np.float32)
        self._position = 0  # of the sample after those held

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples ``start`` to ``stop``, or fewer at the end. ``start`` must not lie before the last call's."""
        assert start >= self._position - len(self._held)
        runs = [self._held]
        while self._position < stop and (run := next(self._runs, None)) is not None:
            if self._position < start:
                runs.clear()
            runs.append(run)
            self._position += len(run)
        joined = np.concatenate(runs)
        self._held = joined[start - (self._position - len(joined)) :]
        return self._held[: stop - start]


def _origin_s(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def _end_to_end(chunks: Iterator[tuple[float, np.ndarray]], origin_s: float, rate: int) -> Iterator[np.ndarray]:
    """Fills the holes between timed runs of samples, and cuts where they overlap."""
    position = 0
    for time_s, samples in chunks:
        begin = round((time_s - origin_s) * rate)
        if position and begin < position - CLOCK_RESET_S * rate:
            origin_s, begin = time_s - position / rate, position
        for start in range(position, begin, rate):
            yield np.zeros(min(rate, begin - start), np.float32)
        yield samples[max(0, position - begin) :]
        position = max(position, begin + len(samples))
