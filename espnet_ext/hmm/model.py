"""A multi-stream HMM: one topology, and for each stream a projection and mixtures."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from espnet_ext.hmm.features import STREAMS, Observations, Observed, Stream, splice, step_count
from espnet_ext.hmm.fmpe import Fmpe
from espnet_ext.hmm.mixtures import Mixtures
from espnet_ext.hmm.transforms import apply_affine
from espnet_ext.hmm.tree import Tree

Exponents = dict[Stream, np.ndarray]  # (steps,) for each stream that counts


@dataclass(frozen=True, eq=False)
class StreamModel:
    offsets: np.ndarray  # of the steps that are spliced
    projection: np.ndarray  # (offsets * coefficients, dimensions): LDA, then MLLT
    mixtures: Mixtures
    fmpe: Fmpe | None = None

    @cached_property
    def _single(self) -> np.ndarray:
        return self.projection.astype(np.float32)

    def project(self, observed: Observed) -> np.ndarray:
        projection = self._single if observed.values.dtype == np.float32 else self.projection
        return splice(observed.values, self.offsets) @ projection

    def features(
        self, observed: Observed, before: np.ndarray | None = None, after: np.ndarray | None = None
    ) -> np.ndarray:
        """What the mixtures model. ``before`` and ``after`` are fMLLR transforms on either side of fMPE."""
        features = self.project(observed)
        if before is not None:
            features = apply_affine(features, before)
        if self.fmpe:
            features = self.fmpe.apply(features)
        return features if after is None else apply_affine(features, after)


@dataclass(frozen=True, eq=False)
class Hmm:
    tree: Tree
    stays: np.ndarray  # (states,): the probability of lasting another step
    streams: dict[Stream, StreamModel]

    def changing(self, stream: Stream, **changes: Any) -> "Hmm":
        return replace(self, streams=self.streams | {stream: replace(self.streams[stream], **changes)})

    def exponents(self, observations: Observations, audio_weight: float) -> Exponents:
        """The weight and one less it. Where a stream of two is missing, the other has all."""
        wanted: dict[Stream, float] = {"audio": audio_weight, "video": 1 - audio_weight}
        shares = {
            stream: wanted[stream] * observed.present
            for stream, observed in observations.items()
            if stream in self.streams and wanted[stream]
        }
        total = sum(shares.values(), np.zeros(step_count(observations)))
        return {stream: share / np.where(total > 0, total, 1) for stream, share in shares.items()}

    def step_weights(self, observations: Observations, audio_weight: float) -> Exponents:
        """How much each step counts in training: its exponent, over that of a step with all the model's streams."""
        usual = {"audio": audio_weight, "video": 1 - audio_weight}
        total = sum(usual[stream] for stream in self.streams)
        exponents = self.exponents(observations, audio_weight)
        return {stream: exponent / (usual[stream] / total) for stream, exponent in exponents.items()}


def weighted_streams(audio_weight: float | str) -> tuple[Stream, ...]:
    """Those that have a share. A dynamic weight gives both one."""
    return ("audio",) if audio_weight == 1 else ("video",) if audio_weight == 0 else STREAMS


def joint_scores(by_stream: Mapping[Stream, np.ndarray], exponents: Exponents) -> np.ndarray:
    """(steps, states): the logarithm of the product of the streams' likelihoods, each to its exponent."""
    terms = (by_stream[stream] * each[:, None].astype(by_stream[stream].dtype) for stream, each in exponents.items())
    return sum(terms, start=next(terms))
