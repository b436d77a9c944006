"""Stored crops as a torch data set, indexed by the examples that the curriculum draws."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from espnet_ext.augment.curriculum import Example
from espnet_ext.augment.speed import change_speed
from espnet_ext.lips.store import CropStore
from espnet_ext.lips.view import View, fill_gaps, mean_picture
from espnet_ext.text.tokens import Tokens

Batch = tuple[list[str], dict[str, torch.Tensor]]


class Item(NamedTuple):
    id: str
    frames: torch.Tensor  # uint8 (frames, height, width, channels)
    mean_picture: torch.Tensor
    target: torch.Tensor


class ClipDataset(torch.utils.data.Dataset):
    def __init__(self, store: CropStore, view: View, tokens: Tokens) -> None:
        self.store = store
        self.view = view
        self.tokens = tokens
        self._cache: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def preload(self, clips: Iterable[str], budget_bytes: float) -> None:
        """Decode clips once, up to a budget. Loader workers are forked after this, and so share them."""
        for clip in clips:
            budget_bytes -= self.store.frame_counts[clip] * self.view.size**2 * self.view.channels
            if budget_bytes < 0:
                return
            self._cache[clip] = self._load(clip)

    def _load(self, clip: str) -> tuple[np.ndarray, np.ndarray]:
        lips = self.store.lips(clip)
        frames = fill_gaps(self.view.apply(lips.frames), lips.face_found)
        return frames, mean_picture(frames, lips.face_found)

    def __getitem__(self, example: Example) -> Item:
        frames, mean = self._cache.get(example.clip) or self._load(example.clip)
        shown = change_speed(np.arange(len(frames)), example.speed)[example.start : example.end]
        return Item(
            example.id,
            torch.from_numpy(frames[shown]),
            torch.from_numpy(mean),
            torch.tensor(self.tokens.encode(example.text), dtype=torch.long),
        )


def collate(items: Sequence[Item]) -> Batch:
    """Clips stay bytes until they reach the training device."""
    return [item.id for item in items], {
        "speech": pad_sequence([item.frames for item in items], batch_first=True),
        "speech_lengths": torch.tensor([len(item.frames) for item in items]),
        "mean_picture": torch.stack([item.mean_picture for item in items]),
        "text": pad_sequence([item.target for item in items], batch_first=True, padding_value=-1),
        "text_lengths": torch.tensor([len(item.target) for item in items]),
    }
