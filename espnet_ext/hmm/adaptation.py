"""Unsupervised fMLLR for one speaker: a transform for each stream, from the posteriors of both."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from itertools import batched
from typing import NamedTuple

import numpy as np

from espnet_ext.hmm.alignment import BEAM, Forced
from espnet_ext.hmm.features import Observations, Stream
from espnet_ext.hmm.graph import Graph
from espnet_ext.hmm.mixtures import Shares, StateWeights, joined
from espnet_ext.hmm.model import Hmm, joint_scores
from espnet_ext.hmm.transforms import RowSums, apply_affine, fmllr
from espnet_ext.hmm.tree import SILENT

Transforms = dict[Stream, np.ndarray]  # the blocks of the diagonal, each (dimensions, dimensions + 1)
_JOINED_UTTERANCES = 32


class FirstPass(NamedTuple):
    observations: Observations
    graph: Graph  # of the words that a first pass found


def _shares(
    model: Hmm, first_passes: FirstPass, audio_weight: float, silence_weight: float, start: Mapping[Stream, np.ndarray]
) -> Iterator[tuple[Stream, np.ndarray, Shares]]:
    exponents, needed = (
        model.exponents(first_passes.observations, audio_weight),
        first_passes.graph.needs(model.tree.state_count),
    )
    if not exponents:
        return
    plain = {stream: model.streams[stream].features(first_passes.observations[stream]) for stream in exponents}
    moved = {stream: apply_affine(each, start[stream]) if stream in start else each for stream, each in plain.items()}
    by_stream = {stream: model.streams[stream].mixtures.log_likelihoods(each, needed) for stream, each in moved.items()}
    if forced := Forced.of(first_passes.graph, model, joint_scores(by_stream, exponents), BEAM):
        states = forced.path().states()
        path = StateWeights.of_path(states).scaled(np.where(model.tree.phone_of[states] == SILENT, silence_weight, 1))
        for stream in exponents:
            own = path.scaled(first_passes.observations[stream].present)
            yield stream, plain[stream], model.streams[stream].mixtures.share_out(moved[stream], own)


def adapt(
    model: Hmm,
    utterances: Iterable[FirstPass],
    audio_weight: float,
    silence_weight: float = 1.0,
    start: Transforms | None = None,
) -> Transforms:
    """One EM step, with the alignment that the transforms ``start`` give."""
    sums: dict[Stream, list[RowSums]] = {}
    for batch in batched(utterances, _JOINED_UTTERANCES):
        found: dict[Stream, list[tuple[np.ndarray, Shares]]] = {}
        for first_passes in batch:
            for stream, features, shares in _shares(model, first_passes, audio_weight, silence_weight, start or {}):
                found.setdefault(stream, []).append((features, shares))
        for stream, own in found.items():
            new = RowSums.for_fmllr(*joined(own), model.streams[stream].mixtures)
            sums[stream] = [reduce(RowSums.plus, sums.get(stream, []), new)]
    return {stream: fmllr(own[0]) for stream, own in sums.items()}
