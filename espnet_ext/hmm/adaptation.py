"""Unsupervised fMLLR for one speaker: a transform for each stream, from the posteriors of both."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import batched
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from espnet_ext.config import Settings
from espnet_ext.hmm.alignment import BEAM, Forced
from espnet_ext.hmm.decoder import Decoder, stream_scores
from espnet_ext.hmm.features import Observations, Stream
from espnet_ext.hmm.graph import Graph, compile_graph
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.mixtures import Shares, StateWeights, joined
from espnet_ext.hmm.model import Hmm, joint_scores
from espnet_ext.hmm.transforms import RowSums, apply_affine, fmllr
from espnet_ext.hmm.tree import SILENT
from espnet_ext.hmm.word_graph import WordGraph

Transforms = dict[Stream, np.ndarray]  # the blocks of the diagonal, each (dimensions, dimensions + 1)
# "before": the baseline's transforms, ahead of any fMPE, the paper's second way. "after": the model's own, its first.
Order = Literal["before", "after"]
LONGEST_ADAPTED_S = 30 * 60  # a speaker with more is adapted in parts, which bounds the memory
_JOINED_UTTERANCES = 32


class AdaptationSettings(Settings):
    passes: int = Field(default=4, ge=1, le=20)  # of decoding and estimating, with the baseline
    silence_weight: float = Field(default=1.0, ge=0, le=1)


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


class Speaker:
    """One speaker's transforms, from the transcripts that the baseline's ``decoder`` gives their clips."""

    def __init__(
        self, decoder: Decoder, lexicon: Lexicon, settings: AdaptationSettings, clips: Sequence[Observations]
    ) -> None:
        baseline, audio_weight = decoder.model, decoder.settings.audio_weight
        assert audio_weight != "dynamic"
        self._weights = audio_weight, settings.silence_weight
        self._of_baseline: Transforms = {}
        self._of_model: dict[Hmm, Transforms] = {}
        for _ in range(settings.passes):
            self._first_passes: list[FirstPass] = []
            for clip in clips:
                scores = decoder.joint(clip, stream_scores(baseline, clip, after=self._of_baseline))
                if scores is not None:
                    sentence = WordGraph.sentence(decoder.best(scores).texts())
                    self._first_passes.append(FirstPass(clip, compile_graph(sentence, lexicon, baseline.tree)))
            self._of_baseline = adapt(baseline, self._first_passes, *self._weights, start=self._of_baseline)

    def stream_scores(self, model: Hmm, order: Order, observations: Observations) -> dict[Stream, np.ndarray]:
        """(steps, states) for each stream, of the adapted features."""
        if order == "before":
            return stream_scores(model, observations, before=self._of_baseline)
        if model not in self._of_model:
            self._of_model[model] = adapt(model, self._first_passes, *self._weights, start=self._of_baseline)
        return stream_scores(model, observations, after=self._of_model[model])
