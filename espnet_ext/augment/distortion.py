"""Which utterances are distorted, where and how: the settings, and the draws from them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from espnet_ext.augment.corruption import (
    ADDED_SOUNDS,
    STREAMS,
    AudioKind,
    Corruption,
    Distorted,
    Stream,
    Streams,
    VideoKind,
    apply_damage,
)
from espnet_ext.augment.sources import Sources
from espnet_ext.config import Settings
from espnet_ext.errors import UserError

Percent = Annotated[float, Field(ge=0, le=100)]
Decibels = Annotated[float, Field(ge=-60, le=60)]
Frames = Annotated[int, Field(ge=1, le=250)]


class Distortion(Settings):
    eta: Percent = 100  # of the utterances
    mu: Percent | tuple[Percent, Percent] = 100  # of an utterance's frames, as one span; or a range to draw from
    streams: Literal["audio", "video", "either", "both"] = "either"
    # One value of each list is drawn for each damaged stream.
    audio_kinds: tuple[AudioKind, ...] = Field(default=("replace",), min_length=1)
    video_kinds: tuple[VideoKind, ...] = Field(default=("replace",), min_length=1)
    snr_db: tuple[Decibels, ...] = Field(default=(0.0,), min_length=1)
    shift_frames: tuple[Frames, ...] = Field(default=(4, 6, 8, 10), min_length=1)  # early or late
    talkers: int = Field(default=6, ge=1, le=100)  # in babble
    pixel_noise: float = Field(default=0.2, gt=0, le=1)  # deviation, as a share of white
    blur: float = Field(default=0.08, gt=0, le=1)  # deviation, as a share of the picture's side
    occlusion: float = Field(default=0.5, gt=0, le=1)  # the patch's side, as a share of the picture's

    @field_validator("audio_kinds", "video_kinds", "snr_db", "shift_frames", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given

    @field_validator("eta", "mu", mode="before")
    @classmethod
    def _without_percent_sign(cls, given: Any) -> Any:
        return given.removesuffix("%") if isinstance(given, str) else given

    @model_validator(mode="after")
    def _means_what_it_says(self) -> Self:
        if any(0 < value < 1 for value in (self.eta, *np.atleast_1d(self.mu))):
            raise ValueError("eta and mu are in percent: write 70, not 0.7")
        asks_for_snr = self.snr_db != (0,) or self.model_fields_set & {"snr_db", "audio_kinds"} == {"snr_db"}
        if asks_for_snr and not self.added_sounds:
            raise ValueError(f"snr_db needs one of {', '.join(ADDED_SOUNDS)} among the audio_kinds")
        return self

    @property
    def added_sounds(self) -> list[str]:
        return [kind for kind in self.audio_kinds if kind in ADDED_SOUNDS and self.streams != "video"]

    def check_noise(self, has_folder: bool) -> None:
        recorded = [kind for kind in self.added_sounds if kind != "babble"]
        if recorded and not has_folder:
            raise UserError(
                f"Adding {recorded[0]} to the audio needs a folder of sound files, such as MUSAN's. "
                "Give one with --noise (for training, --train_noise), or use babble."
            )

    def draw(self, clip_id: str, frames: int, sources: Sources, random: np.random.Generator) -> list[Corruption]:
        """Five numbers are taken from ``random``, whatever the settings.

        So, from equal generators, a higher eta damages the same utterances and more, a stream's damage does not
        depend on eta or on the other stream, and every SNR has the same noise.
        """
        chance, side, reach = random.random(3)
        seeds = dict(zip(STREAMS, random.integers(2**63, size=2).tolist(), strict=True))
        least, most = self.mu if isinstance(self.mu, tuple) else (self.mu, self.mu)
        length = int((least + reach * (most - least)) * frames / 100)
        if chance >= self.eta / 100 or not length:
            return []
        either = STREAMS[int(side * 2)]
        return [
            self._damage(stream, clip_id, frames, length, sources, np.random.default_rng(seeds[stream]))
            for stream in STREAMS
            if self.streams in (stream, "both") or (self.streams == "either" and stream == either)
        ]

    def _damage(
        self, stream: Stream, clip_id: str, frames: int, length: int, sources: Sources, random: np.random.Generator
    ) -> Corruption:
        start = int(random.random() * (frames - length + 1))
        kind = _one_of(self.audio_kinds if stream == "audio" else self.video_kinds, random)
        span = (stream, kind, start, start + length)
        if kind == "replace":
            names: list[str] = []
            while length > 0:
                names += sources.donors.draw(clip_id, 1, random)
                length -= sources.donors.frame_counts[names[-1]]
            return Corruption(*span, borrowed=(*((name, 0.0) for name in names[:-1]), (names[-1], _position(random))))
        if kind == "shift":
            return Corruption(*span, amount=_one_of(self.shift_frames, random) * _one_of((-1, 1), random))
        if kind == "drop":
            return Corruption(*span)
        if stream == "audio":
            self.check_noise(sources.noise is not None)
            names = sources.draw_noise(kind, clip_id, self.talkers if kind == "babble" else 1, random)
            borrowed = tuple((name, _position(random)) for name in names)
            return Corruption(*span, amount=_one_of(self.snr_db, random), borrowed=borrowed)
        amount = {"noise": self.pixel_noise, "blur": self.blur, "occlusion": self.occlusion}[kind]
        return Corruption(*span, amount=amount, seed=int(random.integers(2**31)))


def _one_of[Value](values: Sequence[Value], random: np.random.Generator) -> Value:
    return values[int(random.random() * len(values))]


def _position(random: np.random.Generator) -> float:
    return int(random.random() * 1e6) / 1e6  # short in a manifest


def distort(
    streams: Streams, clip_id: str, distortions: Sequence[Distortion], sources: Sources, random: np.random.Generator
) -> Distorted:
    """Draw from each distortion, and apply what was drawn in that order."""
    corruptions = [
        corruption for each in distortions for corruption in each.draw(clip_id, len(streams.frames), sources, random)
    ]
    return apply_damage(streams, corruptions, sources)
