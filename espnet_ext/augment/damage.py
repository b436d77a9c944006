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
class Damage:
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


def condition_of(damages: Sequence[Damage]) -> Condition:
    return Condition(sum(Condition[stream.upper()] for stream in {damage.stream for damage in damages}))


class Distorted(NamedTuple):
    frames: np.ndarray
    samples: np.ndarray
    audio_damaged: np.ndarray  # bool (T,)
    video_damaged: np.ndarray
    condition: Condition


def apply_damage(streams: Streams, damages: Sequence[Damage], sources: Sources) -> Distorted:
    """The arrays given are never changed."""
    damaged = {stream: np.zeros(len(streams.frames), bool) for stream in STREAMS}
    for damage in damages:
        damaged[damage.stream][damage.start : damage.end] = True
    return Distorted(
        damage_video(streams.frames, damages, sources),
        damage_audio(streams.samples, damages, sources),
        damaged["audio"],
        damaged["video"],
        condition_of(damages),
    )


def damage_video(frames: np.ndarray, damages: Sequence[Damage], sources: Sources) -> np.ndarray:
    for damage in damages:
        if damage.stream == "video":
            span = _video_span(frames, damage, sources)
            frames = frames.copy()
            frames[damage.start : damage.end] = span
    return frames


def damage_audio(samples: np.ndarray, damages: Sequence[Damage], sources: Sources) -> np.ndarray:
    for damage in damages:
        if damage.stream == "audio":
            by_frame = samples.reshape(-1, SAMPLES_PER_FRAME).copy()
            by_frame[damage.start : damage.end] = _audio_span(by_frame, damage, sources)
            samples = by_frame.ravel()
    return samples


def _video_span(frames: np.ndarray, damage: Damage, sources: Sources) -> np.ndarray:
    span = frames[damage.start : damage.end]
    match damage.kind:
        case "replace":
            return _chain([sources.donors.frames_of(name) for name, _ in damage.borrowed], damage)
        case "noise":
            noise = np.random.default_rng(damage.seed).standard_normal(span.shape, np.float32)
            return (span + noise * (255 * damage.amount)).round().clip(0, 255)
        case "blur":
            import cv2

            deviation = damage.amount * span.shape[1]
            return np.stack([cv2.GaussianBlur(frame, (0, 0), deviation) for frame in span]).reshape(span.shape)
        case "occlusion":
            return _occlude(span, damage)
        case "drop":  # as a player does: the last picture that arrived stays, and before the first there is black
            return frames[damage.start - 1] if damage.start else np.zeros_like(span)
        case "shift":
            return frames[_delayed(damage).clip(0, len(frames) - 1)]
    raise ValueError(f"{damage.kind} is not a kind of video distortion")


def _audio_span(sound: np.ndarray, damage: Damage, sources: Sources) -> np.ndarray:
    """``sound`` is (T, 640)."""
    span = sound[damage.start : damage.end]
    match damage.kind:
        case "replace":
            lent = [sources.donors.samples_of(name).reshape(-1, SAMPLES_PER_FRAME) for name, _ in damage.borrowed]
            return _chain(lent, damage)
        case "drop":
            return np.zeros_like(span)
        case "shift":
            wanted = _delayed(damage)
            found = wanted.clip(0, len(sound) - 1)
            return sound[found] * (found == wanted)[:, None]
        case kind if kind in ADDED_SOUNDS:
            # Against the whole utterance's level, so that a span that falls in a pause is no quieter than another.
            level = _level(sound) * 10 ** (-damage.amount / 20)
            return span + level * _unit_noise(damage, sources).reshape(span.shape) if level else span
    raise ValueError(f"{damage.kind} is not a kind of audio distortion")


def _chain(donors: Sequence[np.ndarray], damage: Damage) -> np.ndarray:
    """Short donors whole, one after another, and a window of the last."""
    *whole, last = donors
    wanted = damage.end - damage.start - sum(map(len, whole))
    first = int(damage.borrowed[-1][1] * (len(last) - wanted + 1))
    return np.concatenate([*whole, last[first : first + wanted]])


def _delayed(damage: Damage) -> np.ndarray:
    return np.arange(damage.start, damage.end) - round(damage.amount)


def _occlude(span: np.ndarray, damage: Damage) -> np.ndarray:
    """One square of one shade, somewhere over the middle of the picture, where the mouth is."""
    random = np.random.default_rng(damage.seed)
    size = span.shape[1]
    side = max(1, round(damage.amount * size))
    top, left = np.clip(size // 2 - random.integers(side // 4, side - side // 4, size=2), 0, size - side)
    covered = span.copy()
    covered[:, top : top + side, left : left + side] = random.integers(256)
    return covered


def _level(samples: np.ndarray) -> float:
    return float(np.sqrt(np.square(samples).mean(dtype=np.float64)))


def _unit_noise(damage: Damage, sources: Sources) -> np.ndarray:
    """The borrowed sounds, equally loud, mixed to a root mean square of 1."""
    frames = damage.end - damage.start
    for attempt in range(_NOISE_PLACES):
        mixed = np.zeros(frames * SAMPLES_PER_FRAME, np.float32)
        for name, position in damage.borrowed:
            piece = sources.read_noise(name, (position + attempt / _NOISE_PLACES) % 1, frames)
            if level := _level(piece):
                mixed += piece / level
        if level := _level(mixed):
            return mixed / level
    names = name_some(name for name, _ in damage.borrowed)
    raise UserError(f"No SNR can be reached with {names}: there is only silence. Use other recordings as noise.")
