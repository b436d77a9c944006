"""The batches of each epoch. They depend only on the seed and the epoch, so a resumed run sees the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from espnet2.iterators.abs_iter_factory import AbsIterFactory
from torch.utils.data import DataLoader

from espnet_ext.augment.curriculum import Curriculum, Example
from espnet_ext.errors import UserError
from espnet_ext.tasks.clips import ClipDataset, collate

# Examples are sorted by length within pools of about this many batches: little padding, and yet
# batches that differ from epoch to epoch.
_POOL_BATCHES = 12


def pack(examples: Sequence[Example], batch_frames: int, fewest: int) -> list[list[Example]]:
    """Batches of at most ``batch_frames`` padded frames, except where ``fewest`` examples are more."""
    batches: list[list[Example]] = [[]]
    for example in sorted(examples, key=lambda example: example.frames):
        if len(batches[-1]) >= fewest and (len(batches[-1]) + 1) * example.frames > batch_frames:
            batches.append([])
        batches[-1].append(example)
    if len(batches) > 1 and len(batches[-1]) < fewest:
        leftover = batches.pop()
        batches[-1] += leftover
    return batches


@dataclass
class Epochs(AbsIterFactory):
    dataset: ClipDataset
    clips: Sequence[Example]
    fits: Callable[[Example], bool]  # whether CTC can align an example
    curriculum: Curriculum
    batch_frames: int  # over all ranks together, as in ESPnet
    shuffle: bool
    seed: int
    batches_per_epoch: int | None = None
    workers: int = 0
    pin_memory: bool = False
    rank: int = 0
    ranks: int = 1

    def batches(self, epoch: int) -> list[list[Example]]:
        if not self.shuffle:
            return pack(self.clips, self.batch_frames, self.ranks)
        random = np.random.default_rng([self.seed, epoch])
        batches = self._one_pass(epoch, random)
        while len(batches) < (self.batches_per_epoch or 0):
            batches += self._one_pass(epoch, random)
        return batches[: self.batches_per_epoch]

    def _one_pass(self, epoch: int, random: np.random.Generator) -> list[list[Example]]:
        examples = list(filter(self.fits, self.curriculum.examples(self.clips, epoch, random)))
        if len(examples) < self.ranks:
            raise UserError(f"The curriculum leaves {len(examples)} examples for epoch {epoch}. Raise its max_frames.")
        frames = sum(example.frames for example in examples)
        pools = max(1, min(frames // (self.batch_frames * _POOL_BATCHES), len(examples) // self.ranks))
        batches = [
            batch
            for pool in np.array_split(random.permutation(len(examples)), pools)
            for batch in pack([examples[index] for index in pool], self.batch_frames, self.ranks)
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def build_iter(self, epoch: int, shuffle: bool | None = None) -> DataLoader:
        return self._loader(self.batches(epoch), collate)

    def _loader(self, batches: Sequence[list], collate_fn: Callable) -> DataLoader:
        """Of this rank's share of each batch."""
        own_share: list = [batch[self.rank :: self.ranks] for batch in batches]
        return DataLoader(
            self.dataset,
            batch_sampler=own_share,
            collate_fn=collate_fn,
            num_workers=self.workers,
            pin_memory=self.pin_memory,
        )
