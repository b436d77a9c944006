"""The running hypotheses of a batch of utterances, and what a scorer of them must offer.

Shapes in this package: N hypotheses of B utterances, at most K to an utterance, each L tokens long with its start
mark; T frames; V tokens in the vocabulary. The bookkeeping is on the host, and moves to the device as whole arrays.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import torch


@dataclass(frozen=True, eq=False)
class Beam:
    """One row for each hypothesis, those of an utterance together.

    Prefixes form a tree for each utterance, so hypotheses that begin alike share the cached work for that beginning.
    """

    counts: np.ndarray  # (B,) hypotheses of each utterance, at least one
    prefixes: np.ndarray  # (N, L) tokens
    nodes: np.ndarray  # (N, L) each token's place in its utterance's cache
    parents: np.ndarray  # (N,) rows of the previous beam
    survivors: np.ndarray | None  # (B,) places among the previous beam's utterances; None if all are still here
    device: torch.device

    @classmethod
    def start(cls, utterances: int, sos: int, device: torch.device) -> Self:
        ones = np.ones((utterances, 1), np.int64)
        return cls(ones[:, 0], ones * sos, ones * 0, np.arange(utterances), None, device)

    def extend(self, parents: np.ndarray, tokens: np.ndarray) -> "Beam":
        """The beam of these continuations, which are in the order of their utterances."""
        counts = np.bincount(self.utterances[parents], minlength=len(self.counts))
        survivors = None if counts.all() else np.flatnonzero(counts)
        counts = counts[counts > 0]
        utterances, ranks = _places(counts)
        # A new token takes the place of one that no hypothesis leads through any more.
        inherited = self.nodes[parents]
        taken = np.zeros((len(counts), inherited.max() + 1 + counts.max()), bool)
        taken[utterances[:, None], inherited] = True
        fresh = taken.argsort(axis=1, kind="stable")[utterances, ranks]
        prefixes, nodes = np.column_stack([self.prefixes[parents], tokens]), np.column_stack([inherited, fresh])
        return Beam(counts, prefixes, nodes, parents, survivors, self.device)

    @cached_property
    def utterances(self) -> np.ndarray:
        """(N,)"""
        return _places(self.counts)[0]

    @cached_property
    def first_rows(self) -> np.ndarray:
        """(B,)"""
        return self.counts.cumsum() - self.counts

    @cached_property
    def width(self) -> int:
        """K"""
        return int(self.counts.max())

    def send(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def keep_survivors(self, by_utterance: torch.Tensor) -> torch.Tensor:
        return by_utterance if self.survivors is None else by_utterance[self.send(self.survivors)]

    @cached_property
    def _cells(self) -> torch.Tensor | None:
        """(N,) places in a flattened (B, K) grid; None if the rows fill it."""
        if len(self.prefixes) == len(self.counts) * self.width:
            return None
        utterances, ranks = _places(self.counts)
        return self.send(utterances * self.width + ranks)

    def to_grid(self, rows: torch.Tensor, fill: float = 0.0) -> torch.Tensor:
        """(N, ...) -> (B, K, ...), for the work that an utterance's hypotheses do together."""
        if self._cells is not None:
            grid = rows.new_full((len(self.counts) * self.width, *rows.shape[1:]), fill)
            rows = grid.index_copy_(0, self._cells, rows)
        return rows.unflatten(0, (len(self.counts), self.width))

    def to_rows(self, grid: torch.Tensor) -> torch.Tensor:
        """(B, K, ...) -> (N, ...)"""
        rows = grid.flatten(0, 1)
        return rows if self._cells is None else rows.index_select(0, self._cells)


def _places(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's utterance, and its rank there."""
    utterances = np.repeat(np.arange(len(counts)), counts)
    return utterances, np.arange(len(utterances)) - (counts.cumsum() - counts)[utterances]


class Scorer(Protocol):
    """Made for one batch, and called once with each of its beams in turn."""

    def __call__(self, beam: Beam) -> torch.Tensor:
        """(N, V) log scores of the next token."""
        ...
