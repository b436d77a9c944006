"""Reading a recording's sound at 16 kHz, in step with its pictures."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soxr
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition

from espnet_ext.errors import ClipError
from espnet_ext.media.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from espnet_ext.media.container import open_recording, picture_stream, seconds, whole_packets

SEEK_MARGIN_S = 1.0  # a decoder needs a few packets to settle after a seek
SILENT_PEAK = 1e-4  # three steps of 16-bit sound: dither at most
TIMESTAMP_JITTER_S = 0.02  # a smaller jump between packets is rounding, not a hole


class Sound(NamedTuple):
    samples: np.ndarray  # float32 (640 * frames,), mono
    missing_s: float  # how much of it is silence put where the recording had nothing
    runs_over_s: float  # how far the recording goes on after the last frame, counted up to a second

    @property
    def frames(self) -> int:
        return len(self.samples) // SAMPLES_PER_FRAME


def read_sound(path: Path, frames: int, start_s: float = 0.0, track: int | None = None) -> Sound:
    """The sound of ``frames`` video frames from ``start_s``, at exactly 640 samples each.

    Time 0 is the file's first picture, or its first sample if it has no video.
    """
    length_s = frames / FPS
    with open_recording(path) as container:
        stream = sound_stream(container, path, track)
        rate = stream.codec_context.sample_rate or SAMPLE_RATE
        timed_by = picture_stream(container) or stream
        window_start_s = seconds(timed_by.start_time, timed_by) + start_s
        if start_s > SEEK_MARGIN_S:
            container.seek(int((window_start_s - SEEK_MARGIN_S) * av.time_base))
        window = np.zeros(round(length_s * rate), np.float32)
        filled = end = 0
        for time_s, samples in mono_chunks(container, stream, rate, path):
            begin = round((time_s - window_start_s) * rate)
            end = begin + len(samples)
            low, high = max(begin, 0), min(end, len(window))
            if low < high:
                window[low:high] = samples[low - begin : high - begin]
                filled += high - low
            if end >= len(window) + rate:
                break
    if rate != SAMPLE_RATE:
        window = soxr.resample(window, rate, SAMPLE_RATE)
    return Sound(
        fit_to_frames(window, frames), max(0.0, length_s - filled / rate), min(max(0.0, end / rate - length_s), 1.0)
    )


def count_sound_frames(path: Path, track: int | None = None) -> int:
    """How many video frames the sound lasts, rounded up. Packets are counted, since a header may not say."""
    with open_recording(path) as container:
        stream = sound_stream(container, path, track)
        timed_by = picture_stream(container) or stream
        ends = (
            seconds((packet.pts or 0) + (packet.duration or 0), stream)
            for packet in whole_packets(container, stream, path)
        )
        frames = math.ceil(round((max(ends, default=0.0) - seconds(timed_by.start_time, timed_by)) * FPS, 3))
    if frames < 1:
        raise ClipError(f"{path} holds no sound.")
    return frames


def sound_stream(container: InputContainer, path: Path, track: int | None = None) -> AudioStream:
    """The audio track of that number, counted from 1; by default, the one that a player would play."""
    streams = container.streams.audio
    if track is not None and streams:
        if not 1 <= track <= len(streams):
            listed = ", ".join(str(number + 1) for number in range(len(streams)))
            raise ClipError(f"{path} has no audio track {track}. Give --track one of: {listed}.")
        streams = streams[track - 1 : track]
    stream = min(streams, key=lambda each: not each.disposition & Disposition.default, default=None)
    if stream is None or stream.codec_context is None:
        raise ClipError(f"{path} has no audio stream that can be decoded.")
    return stream


def is_silent(samples: np.ndarray) -> bool:
    """As the track of a camera without a microphone is."""
    return bool(np.abs(samples).max(initial=0) < SILENT_PEAK)


def fit_to_frames(samples: np.ndarray, frames: int) -> np.ndarray:
    """Cut the end, or pad it with silence, to leave exactly 640 samples a frame."""
    wanted = frames * SAMPLES_PER_FRAME
    return np.pad(samples[:wanted], (0, max(0, wanted - len(samples))))


def _mixed_down(channels: np.ndarray) -> np.ndarray:
    """The mean of (channels, samples); the left one where a miswired microphone makes the two cancel."""
    mean = channels.mean(axis=0)
    return channels[0] if len(channels) == 2 and 100 * (mean @ mean) < channels[0] @ channels[0] else mean


def mono_chunks(
    container: InputContainer, stream: AudioStream, rate: int, path: Path
) -> Iterator[tuple[float, np.ndarray]]:
    """Runs of samples at ``rate``, each with its time on the file's clock."""
    to_float, layout, next_s = av.AudioResampler(), None, None
    for packet in whole_packets(container, stream, path):
        try:
            decoded = stream.decode(packet)
        except av.InvalidDataError:
            continue  # the hole stays silent, and is counted in Sound.missing_s
        for frame in decoded:
            if layout != (frame.format.name, frame.layout.name, frame.rate):  # broadcasts change it on the way
                layout = (frame.format.name, frame.layout.name, frame.rate)
                to_float = av.AudioResampler(format="fltp", rate=rate)
            stamped_s = seconds(frame.pts, stream)
            if next_s is None or (frame.pts is not None and abs(stamped_s - next_s) > TIMESTAMP_JITTER_S):
                next_s = stamped_s
            for converted in to_float.resample(frame):
                yield next_s, np.nan_to_num(_mixed_down(converted.to_ndarray()))
                next_s += converted.samples / rate
