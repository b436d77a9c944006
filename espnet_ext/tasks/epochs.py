"""The updates of each epoch. They depend only on the seed and the epoch, so a resumed run sees the same."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any, ClassVar

import numpy as np
import torch
from espnet2.iterators.abs_iter_factory import AbsIterFactory
from torch.utils.data import DataLoader

from espnet_ext.augment.curriculum import Curriculum, Example
from espnet_ext.errors import UserError
from espnet_ext.tasks.accumulation import Update
from espnet_ext.tasks.batching import Batch, pack, padded_frames, split
from espnet_ext.tasks.clips import collate

# Examples are sorted by length within pools of about this many updates: little padding, and yet
# updates that differ from epoch to epoch. Many GPUs need closer lengths, since each waits for the longest.
_POOL_UPDATES = 12
_POOL_UPDATES_A_GPU = 2


@dataclass
class Updates:
    """An epoch as ESPnet's trainer takes it, where each of its batches stands for a whole update."""

    loader: DataLoader  # of this rank's batches
    counted: list[list[bool]]  # by update and step; see Update

    def __len__(self) -> int:
        return len(self.counted)

    def __iter__(self) -> Iterator[tuple[list[str], dict[str, Update]]]:
        # Left to itself, a loader draws from torch's generator only when it starts workers, as after a resume.
        self.loader.generator.manual_seed(int(torch.empty((), dtype=torch.int64).random_()))
        batches = iter(self.loader)
        for counted in self.counted:
            first = next(batches)  # the others load while it is computed
            yield first[0], {"update": Update(chain([first], islice(batches, len(counted) - 1)), counted)}


@dataclass
class Epochs(AbsIterFactory):
    collate: ClassVar[Callable] = staticmethod(collate)

    dataset: torch.utils.data.Dataset
    clips: Sequence[Example]
    fits: Callable[[Example], bool]  # whether CTC can align an example
    curriculum: Curriculum
    update_frames: int  # padded, over all ranks and steps
    batch_frames: int  # padded, on one rank in one step
    shuffle: bool
    seed: int
    multiple: int = 1  # of the number of examples in an update
    least_frames: int = 0  # to which the network pads a shorter clip
    updates_per_epoch: int | None = None
    workers: int = 0
    pin_memory: bool = False
    rank: int = 0
    ranks: int = 1

    def updates(self, epoch: int) -> list[Batch]:
        if not self.shuffle:  # validation learns nothing, so it just fills every rank
            return pack(self.clips, self.batch_frames * self.ranks, self.ranks)
        random = np.random.default_rng([self.seed, epoch])
        updates = self._one_pass(epoch, random)
        while len(updates) < (self.updates_per_epoch or 0):
            updates += self._one_pass(epoch, random)
        return updates[: self.updates_per_epoch]

    def _one_pass(self, epoch: int, random: np.random.Generator) -> list[Batch]:
        examples = list(filter(self.fits, self.curriculum.examples(self.clips, epoch, random)))
        if not examples:
            raise UserError(f"The curriculum leaves 0 examples for epoch {epoch}. Raise its max_frames.")
        frames = sum(example.frames for example in examples)
        pool_frames = self.update_frames * max(_POOL_UPDATES, _POOL_UPDATES_A_GPU * self.multiple)
        pools = max(1, min(frames // pool_frames, len(examples)))
        updates = [
            update
            for pool in np.array_split(random.permutation(len(examples)), pools)
            for update in pack([examples[index] for index in pool], self.update_frames, self.multiple)
        ]
        return [updates[index] for index in random.permutation(len(updates))]

    def steps(self, update: Batch) -> list[list[Batch]]:
        return split(update, self.ranks, self.batch_frames, self.least_frames)

    def _with_keys(self, epoch: int, updates: list[Batch]) -> Iterator[tuple[Batch, Callable[[Example], Any]]]:
        """Each update to make, with the function that gives an example's index into the data set."""
        return ((update, lambda example: example) for update in updates)

    @cached_property
    def _loader(self) -> DataLoader:
        return DataLoader(
            self.dataset,
            batch_sampler=[],
            collate_fn=self.collate,
            num_workers=self.workers,
            pin_memory=self.pin_memory,
            persistent_workers=self.workers > 0,
            # A spawned rank would spawn its workers too, and each would import all again and get a copy of the cache.
            multiprocessing_context="fork" if self.workers else None,
            generator=torch.Generator(),
        )

    def build_iter(self, epoch: int, shuffle: bool | None = None) -> Updates:
        updates = self.updates(epoch)
        longest = max(padded_frames(update[-1:], self.least_frames) for update in updates)
        if self.shuffle and longest > self.batch_frames:
            message = "A clip has %d padded frames, and batch_bins is %d. Such a clip is a batch by itself."
            logging.warning(message, longest, self.batch_frames)
        batches: Any = self._loader.batch_sampler
        batches.clear()
        counted = []
        for update, key in self._with_keys(epoch, updates):
            own = [step[self.rank] for step in self.steps(update)]
            batches += [list(map(key, batch or update[:1])) for batch in own]
            counted.append(list(map(bool, own)))
        return Updates(self._loader, counted)
