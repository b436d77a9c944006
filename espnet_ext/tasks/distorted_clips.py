"""Stored crops and their sound as a torch data set, with noise and distortion drawn anew for each epoch."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch.nn.utils.rnn import pad_sequence

from espnet_ext.augment.corruption import corrupt_audio, corrupt_video
from espnet_ext.augment.curriculum import Example
from espnet_ext.augment.distortion import Decibels, Distortion
from espnet_ext.augment.sources import Donors, NoiseFolder, Sources
from espnet_ext.augment.speed import FASTEST, SLOWEST, change_audio_speed, change_speed, perturbed_length
from espnet_ext.augment.voices import OtherVoices
from espnet_ext.config import Settings
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.store import CropStore
from espnet_ext.lips.view import View, mean_picture
from espnet_ext.media.clock import SAMPLES_PER_FRAME
from espnet_ext.models.streams import Prepared, Streams, pad_batch, prepare, true_reliability
from espnet_ext.tasks.clips import Batch
from espnet_ext.tasks.epochs import Epochs
from espnet_ext.text.tokens import Tokens

_Speed = Annotated[float, Field(ge=SLOWEST, le=FASTEST)]


class Noise(Settings):
    """Sound that is added to whole examples, distorted or not. The defaults are AV-HuBERT's."""

    share: float = Field(0.25, ge=0, le=1)
    snr_db: tuple[Decibels, ...] = Field((0.0,), min_length=1)  # one is drawn
    kinds: tuple[Literal["babble", "noise", "music"], ...] = Field(("babble",), min_length=1)
    # With a range, each talker or recording is played at a speed drawn from it, and its spectrum is tilted.
    speeds: tuple[_Speed, _Speed] | None = None

    def as_distortion(self) -> Distortion:
        return Distortion(eta=100 * self.share, streams="audio", audio_kinds=self.kinds, snr_db=self.snr_db)


class Draw(NamedTuple):
    example: Example
    seed: tuple[int, ...]


class Item(NamedTuple):
    id: str
    streams: Prepared
    target: torch.Tensor


class DistortedClips(torch.utils.data.Dataset):
    """With ``random_window``, the view's margin is the play of a window that is placed anew for each example."""

    def __init__(
        self,
        store: CropStore,
        view: View,
        tokens: Tokens,
        clips: Sequence[Example],
        distortions: Sequence[Distortion],
        noise: Noise,
        noise_folder: NoiseFolder | None,
        random_window: bool,
    ) -> None:
        self.store = store
        self.tokens = tokens
        self.size = view.size
        self.view = view.model_copy(update={"margin": 0}) if random_window else view
        self.distortions = distortions
        self.noise = noise.as_distortion()
        self._lips: dict[str, Lips] = {}
        self._sounds: dict[tuple[str, float], np.ndarray | None] = {}
        # Donors play at the example's own speed: a change of pitch would give a replaced span away.
        make_sources = partial(OtherVoices, speeds=noise.speeds) if noise.speeds else Sources
        self._sources = {
            speed: make_sources(
                Donors(
                    {clip.clip: perturbed_length(store.frame_counts[clip.clip], speed) for clip in clips},
                    partial(self._frames, speed=speed),
                    partial(self._samples, speed=speed),
                ),
                noise_folder,
            )
            for speed in {clip.speed for clip in clips}
        }

    def preload(self, clips: Sequence[Example], budget_bytes: float) -> None:
        """Decode clips once, up to a budget. Loader workers are forked after this, and so share them."""
        for clip in clips:
            budget_bytes -= clip.frames * SAMPLES_PER_FRAME * np.dtype(np.float32).itemsize
            if clip.clip not in self._lips:
                budget_bytes -= self.store.frame_counts[clip.clip] * self.view.size**2 * self.view.channels
            if budget_bytes < 0:
                return
            self._lips[clip.clip] = self._viewed(clip.clip)
            self._sounds[clip.clip, clip.speed] = self._sound(clip.clip, clip.speed)

    def _viewed(self, clip: str) -> Lips:
        if clip in self._lips:
            return self._lips[clip]
        lips = self.store.lips(clip)
        return Lips(self.view.apply(lips.frames), lips.face_found)

    def _sound(self, clip: str, speed: float) -> np.ndarray | None:
        if (clip, speed) in self._sounds:
            return self._sounds[clip, speed]
        samples = self.store.audio(clip)
        return None if samples is None or not samples.any() else change_audio_speed(samples, speed)

    def _frames(self, clip: str, speed: float) -> np.ndarray:
        return change_speed(self._viewed(clip).frames, speed)

    def _samples(self, clip: str, speed: float) -> np.ndarray:
        if (samples := self._sound(clip, speed)) is None:
            return np.zeros(perturbed_length(self.store.frame_counts[clip], speed) * SAMPLES_PER_FRAME, np.float32)
        return samples

    def __getitem__(self, draw: Draw) -> Item:
        example, sources = draw.example, self._sources[draw.example.speed]
        random = np.random.default_rng([*draw.seed, zlib.crc32(example.id.encode())])
        lips, sound = self._viewed(example.clip), self._sound(example.clip, example.speed)
        frames, face_found = (change_speed(each, example.speed) for each in (lips.frames, lips.face_found))
        # The curriculum's spans are not distorted: within a replaced stretch nothing tells which stream is right.
        distortions = self.distortions if example.frames == len(frames) else ()
        corruptions = [
            corruption
            for each in (*distortions, self.noise)  # noise comes last, so that it runs on across a replaced span
            for corruption in each.draw(example.clip, example.frames, sources, random)
        ]
        top, left = random.integers(self.view.size - self.size + 1, size=2)
        frames = corrupt_video(frames, corruptions, sources)[:, top : top + self.size, left : left + self.size]
        span = slice(example.start, example.end)
        if sound is not None:
            sound = corrupt_audio(sound.reshape(-1, SAMPLES_PER_FRAME)[span].ravel(), corruptions, sources)
        streams = prepare(Streams(frames[span], sound, face_found[span], true_reliability(corruptions, example.frames)))
        if example.frames < len(frames) and streams.frames is not None:
            # That of the whole clip, so that a span looks as it does within its sentence.
            streams = streams._replace(mean_picture=torch.from_numpy(mean_picture(frames, face_found)))
        return Item(example.id, streams, torch.tensor(self.tokens.encode(example.text), dtype=torch.long))


def collate(items: Sequence[Item]) -> Batch:
    return [item.id for item in items], pad_batch([item.streams for item in items]) | {
        "text": pad_sequence([item.target for item in items], batch_first=True, padding_value=-1),
        "text_lengths": torch.tensor([len(item.target) for item in items]),
    }


@dataclass
class DistortedEpochs(Epochs):
    collate: ClassVar[Callable] = staticmethod(collate)

    draws: int = 1  # of the validation set, the same in every epoch

    def _with_keys(self, epoch: int, updates: list[list[Example]]) -> Iterator[tuple[list[Example], Callable]]:
        if self.shuffle:
            return ((update, partial(Draw, seed=(self.seed, epoch, place))) for place, update in enumerate(updates))
        return ((update, partial(Draw, seed=(draw,))) for draw in range(self.draws) for update in updates)
