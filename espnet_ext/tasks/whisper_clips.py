"""Stored clips as Whisper's examples: noisy sound, lips, tokens, and a slide that is drawn for the transcript."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from espnet_ext.augment.curriculum import Example
from espnet_ext.augment.speed import perturbed_length
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.view import View
from espnet_ext.media.clock import FPS
from espnet_ext.models.streams import Prepared, pad_batch
from espnet_ext.models.whisper import NO_TARGET, Keys
from espnet_ext.nets.avhubert.encoder import AUDIO, VIDEO
from espnet_ext.nets.slide_rows import slide_rows
from espnet_ext.nets.whisper.sizes import LONGEST_SECONDS
from espnet_ext.slides.prompt import build_prompt
from espnet_ext.slides.sampling import SlideSampler
from espnet_ext.tasks.distorted_clips import DistortedClips, DistortedEpochs, Draw
from espnet_ext.text.whisper_tokens import WhisperTokens

SMALLEST_VIEW = View(crop=48, margin=0, scale=0.125, colour=False)


class SoundOnlyClips(DistortedClips):
    """Decodes no picture. It draws the same noise as it would with them."""

    def _viewed(self, clip: str) -> Lips:
        frames, side = self.store.frame_counts[clip], self.view.size
        return Lips(np.zeros((frames, side, side, self.view.channels), np.uint8), np.zeros(frames, bool))


@dataclass(frozen=True)
class Transcripts:
    """From text to the decoder's tokens."""

    tokens: WhisperTokens
    language: str | None
    positions: int  # that the start, the prompt and the text share

    def encode(self, text: str) -> list[int]:
        return self.tokens.encode(f" {text}") if text else []

    def spare_positions(self, text: str) -> int:
        return self.positions - len(self.tokens.start(self.language)) - len(self.encode(text))

    def why_unfit(self, example: Example) -> str | None:
        if example.frames > LONGEST_SECONDS * FPS:
            return f"lasts {example.frames / FPS:.1f} s, and Whisper hears {LONGEST_SECONDS} s"
        if (spare := self.spare_positions(example.text)) < 0:
            return f"has {self.positions - spare} tokens, and Whisper takes {self.positions}"
        return None

    def start(self, text: str, terms: Sequence[str]) -> list[int]:
        """What comes before the text, with as much of a prompt of these terms as there is room for."""
        room = min(self.tokens.LONGEST_PROMPT, self.spare_positions(text) - 1)
        if not terms or room < 1:
            return self.tokens.start(self.language)
        prompt = build_prompt(terms, self.tokens, self.language or "en", limit=room)
        return self.tokens.start(self.language, prompt.tokens)


class Item(NamedTuple):
    id: str
    streams: Prepared
    text: torch.Tensor  # the decoder's input
    targets: torch.Tensor
    slide: torch.Tensor | None
    keys: Keys


def _digest(kind: str, *tensors: torch.Tensor | None) -> str:
    digest = hashlib.sha256(kind.encode())
    for tensor in tensors:
        digest.update(b"" if tensor is None else tensor.contiguous().numpy().data)
    return digest.hexdigest()


@dataclass
class WhisperClips(torch.utils.data.Dataset):
    clips: DistortedClips  # whose tokens are ``transcripts``
    transcripts: Transcripts
    training: bool
    noise_draws: int | None  # how many damaged versions of a clip training has; None for a new one each time
    sampler: SlideSampler | None
    prompt_share: float
    with_slides: bool

    def __getitem__(self, draw: Draw) -> Item:
        example = draw.example
        # The last number sets these draws apart from those of the noise.
        random = np.random.default_rng([*draw.seed, zlib.crc32(example.id.encode()), 1])
        if self.training and self.noise_draws:
            draw = Draw(example, (draw.seed[0], int(random.integers(self.noise_draws))))
        _, streams, words = self.clips[draw]
        prompted = random.random() < self.prompt_share
        terms = self.sampler.draw(example.text, random) if self.sampler else []
        start = self.transcripts.start(example.text, terms if prompted else [])
        text = torch.cat([torch.tensor(start), words])
        targets = torch.cat(
            [torch.full([len(start) - 1], NO_TARGET), words, torch.tensor([self.transcripts.tokens.end])]
        )
        slide = torch.from_numpy(slide_rows(terms, self.transcripts.tokens)) if self.with_slides else None
        return Item(example.id, streams, text, targets, slide, self._keys(example, streams, text, prompted))

    def _keys(self, example: Example, streams: Prepared, text: torch.Tensor, prompted: bool) -> Keys:
        if example.frames != perturbed_length(self.clips.store.frame_counts[example.clip], example.speed):
            return Keys()  # the curriculum cuts anew each time
        intact = (streams.reliability == streams.present).all(dim=0)
        recurs = intact | (not self.training or bool(self.noise_draws))
        audio = _digest("audio", streams.samples) if recurs[AUDIO] else None
        video = _digest("video", streams.frames, streams.present[:, VIDEO]) if recurs[VIDEO] else None
        whole = _digest(f"{audio} {video}", text) if audio and video and not (prompted and self.training) else None
        return Keys(audio, video, whole)


def collate(items: Sequence[Item]) -> tuple[list[str], dict[str, Any]]:
    batch: dict[str, Any] = pad_batch([item.streams for item in items]) | {
        "text": pad_sequence([item.text for item in items], batch_first=True),
        "text_lengths": torch.tensor([len(item.text) for item in items]),
        "targets": pad_sequence([item.targets for item in items], batch_first=True, padding_value=NO_TARGET),
        "keys": [item.keys for item in items],
    }
    if slides := [item.slide for item in items if item.slide is not None]:
        batch |= {
            "slide": pad_sequence(slides, batch_first=True),
            "slide_lengths": torch.tensor(list(map(len, slides))),
        }
    return [item.id for item in items], batch


class WhisperEpochs(DistortedEpochs):
    collate = staticmethod(collate)
