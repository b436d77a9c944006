"""What each kind of damage does to a span of one stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from espnet_ext.augment.sources import Sources
from espnet_ext.errors import UserError, name_some
from espnet_ext.media.clock import SAMPLES_PER_FRAME

Stream = Literal["audio", "video"]
STREAMS: tuple[Stream, Stream] = ("audio", "video")  # in the order of the model's columns
AudioKind = Literal["replace", "babble", "noise", "music", "drop", "shift"]
VideoKind = Literal["replace", "noise", "blur", "occlusion", "drop", "shift"]
ADDED_SOUNDS = ("babble", "noise", "music")
# Recordings have stretches of digital silence, which no gain brings to an SNR. This many places are tried.
_NOISE_PLACES = 16


class Condition(IntEnum):
    """Which streams of an utterance are damaged anywhere."""

    CLEAN = 0
    AUDIO = 1
    VIDEO = 2
    BOTH = 3


class Streams(NamedTuple):
    frames: np.ndarray  # uint8 (T, height, width, channels)
    samples: np.ndarray  # float32 (640 * T,)


@dataclass(frozen=True)
class Corruption:
    """All that decides one change to frames ``start`` to ``end`` of a stream."""

    stream: Stream
    kind: AudioKind | VideoKind
    start: int
    end: int
    # By kind: the SNR in dB, the noise's deviation as a share of white, the blur's deviation or the patch's side
    # as a share of the picture's side, or the delay in frames.
    amount: float = 0.0
    # Utterances or noise files, each with where its piece starts, from 0 (first place) to 1 (last).
    borrowed: tuple[tuple[str, float], ...] = ()
    seed: int = 0  # of the pixel noise, or of the patch's place and shade

    @property
    def adds_sound(self) -> bool:
        return self.stream == "audio" and self.kind in ADDED_SOUNDS


def condition_of(corruptions: Sequence[Corruption]) -> Condition:
    return Condition(sum(Condition[stream.upper()] for stream in {corruption.stream for corruption in corruptions}))


class Distorted(NamedTuple):
    frames: np.ndarray
    samples: np.ndarray
    audio_damaged: np.ndarray  # bool (T,)
    video_damaged: np.ndarray
    condition: Condition


def apply_damage(streams: Streams, corruptions: Sequence[Corruption], sources: Sources) -> Distorted:
    """The arrays given are never changed."""
    damaged = {stream: np.zeros(len(streams.frames), bool) for stream in STREAMS}
    for corruption in corruptions:
        damaged[corruption.stream][corruption.start : corruption.end] = True
    return Distorted(
        corrupt_video(streams.frames, corruptions, sources),
        corrupt_audio(streams.samples, corruptions, sources),
        damaged["audio"],
        damaged["video"],
        condition_of(corruptions),
    )


def corrupt_video(frames: np.ndarray, corruptions: Sequence[Corruption], sources: Sources) -> np.ndarray:
    for corruption in corruptions:
        if corruption.stream == "video":
            span = _video_span(frames, corruption, sources)
            frames = frames.copy()
            frames[corruption.start : corruption.end] = span
    return frames


def corrupt_audio(samples: np.ndarray, corruptions: Sequence[Corruption], sources: Sources) -> np.ndarray:
    for corruption in corruptions:
        if corruption.stream == "audio":
            by_frame = samples.reshape(-1, SAMPLES_PER_FRAME).copy()
            by_frame[corruption.start : corruption.end] = _audio_span(by_frame, corruption, sources)
            samples = by_frame.ravel()
    return samples


def _video_span(frames: np.ndarray, corruption: Corruption, sources: Sources) -> np.ndarray:
    span = frames[corruption.start : corruption.end]
    match corruption.kind:
        case "replace":
            return _chain([sources.donors.frames_of(name) for name, _ in corruption.borrowed], corruption)
        case "noise":
            noise = np.random.default_rng(corruption.seed).standard_normal(span.shape, np.float32)
            return (span + noise * (255 * corruption.amount)).round().clip(0, 255)
        case "blur":
            import cv2

            deviation = corruption.amount * span.shape[1]
            return np.stack([cv2.GaussianBlur(frame, (0, 0), deviation) for frame in span]).reshape(span.shape)
        case "occlusion":
            return _occlude(span, corruption)
        case "drop":  # as a player does: the last picture that arrived stays, and before the first there is black
            return frames[corruption.start - 1] if corruption.start else np.zeros_like(span)
        case "shift":
            return frames[_delayed(corruption).clip(0, len(frames) - 1)]
    raise ValueError(f"{corruption.kind} is not a kind of video distortion")


def _audio_span(sound: np.ndarray, corruption: Corruption, sources: Sources) -> np.ndarray:
    """``sound`` is (T, 640)."""
    span = sound[corruption.start : corruption.end]
    match corruption.kind:
        case "replace":
            lent = [sources.donors.samples_of(name).reshape(-1, SAMPLES_PER_FRAME) for name, _ in corruption.borrowed]
            return _chain(lent, corruption)
        case "drop":
            return np.zeros_like(span)
        case "shift":
            wanted = _delayed(corruption)
            found = wanted.clip(0, len(sound) - 1)
            return sound[found] * (found == wanted)[:, None]
        case kind if kind in ADDED_SOUNDS:
            # Against the whole utterance's level, so that a span that falls in a pause is no quieter than another.
            level = _level(sound) * 10 ** (-corruption.amount / 20)
            return span + level * _unit_noise(corruption, sources).reshape(span.shape) if level else span
    raise ValueError(f"{corruption.kind} is not a kind of audio distortion")


def _chain(donors: Sequence[np.ndarray], corruption: Corruption) -> np.ndarray:
    """Short donors whole, one after another, and a window of the last."""
    *whole, last = donors
    wanted = corruption.end - corruption.start - sum(map(len, whole))
    first = int(corruption.borrowed[-1][1] * (len(last) - wanted + 1))
    return np.concatenate([*whole, last[first : first + wanted]])


def _delayed(corruption: Corruption) -> np.ndarray:
    return np.arange(corruption.start, corruption.end) - round(corruption.amount)


def _occlude(span: np.ndarray, corruption: Corruption) -> np.ndarray:
    """One square of one shade, somewhere over the middle of the picture, where the mouth is."""
    random = np.random.default_rng(corruption.seed)
    size = span.shape[1]
    side = max(1, round(corruption.amount * size))
    top, left = np.clip(size // 2 - random.integers(side // 4, side - side // 4, size=2), 0, size - side)
    covered = span.copy()
    covered[:, top : top + side, left : left + side] = random.integers(256)
    return covered


def _level(samples: np.ndarray) -> float:
    return float(np.sqrt(np.square(samples).mean(dtype=np.float64)))


def _unit_noise(corruption: Corruption, sources: Sources) -> np.ndarray:
    """The borrowed sounds, equally loud, mixed to a root mean square of 1."""
    frames = corruption.end - corruption.start
    for attempt in range(_NOISE_PLACES):
        mixed = np.zeros(frames * SAMPLES_PER_FRAME, np.float32)
        for name, position in corruption.borrowed:
            piece = sources.read_noise(name, (position + attempt / _NOISE_PLACES) % 1, frames)
            if level := _level(piece):
                mixed += piece / level
        if level := _level(mixed):
            return mixed / level
    names = name_some(name for name, _ in corruption.borrowed)
    raise UserError(f"No SNR can be reached with {names}: there is only silence. Use other recordings as noise.")
