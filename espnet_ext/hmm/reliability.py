"""Stream exponents that follow each stream's reliability, step by step.

The cues are how well a stream fits any state, how sharply it picks one, and whether the streams pick the same.
A small regression turns them into the two exponents, which need not add up to one: where neither stream can be
trusted, both shrink and the grammar decides more.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize
from scipy.special import expit

from espnet_ext.hmm.features import STREAMS, Observations, Stream
from espnet_ext.hmm.model import Exponents

_WINDOWS = (9, 41, 201)  # steps that each cue is averaged over: about a phone, a word and a sentence
CUES = 5 * len(_WINDOWS)
_TEMPERATURE = 0.3  # of a stream's own posteriors
_FARTHEST = 4.0  # deviations from what training saw, beyond which a cue says no more
_DECAY = 1e-3
_MOST_VALUES = 8_000_000  # steps times states, in a fit


def _softmax(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posteriors, and the log of each row's sum."""
    peaks = scores.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(scores - peaks, -40))
    totals = odds.sum(axis=1, keepdims=True)
    return odds / totals, (peaks + np.log(totals))[:, 0]


def cues(by_stream: Mapping[Stream, np.ndarray], both: np.ndarray) -> np.ndarray:
    """(steps, cues). ``both`` marks the steps that have both streams; only those are averaged."""
    columns, posteriors = [], []
    for stream in STREAMS:
        scores = by_stream[stream]
        own, log_total = _softmax(_TEMPERATURE * scores)
        columns += [np.arcsinh(scores.max(axis=1) / 50), log_total - _TEMPERATURE * (own * scores).sum(axis=1)]
        posteriors.append(own)
    columns.append(np.log((posteriors[0] * posteriors[1]).sum(axis=1) + 1e-4))
    raw = np.column_stack([*columns, np.ones(len(both))]) * both[:, None]
    averages = (uniform_filter1d(raw, size, axis=0, mode="constant") for size in _WINDOWS)
    return np.hstack([each[:, :-1] / np.maximum(each[:, -1:], 1e-6) for each in averages])


def have_both(observations: Observations) -> np.ndarray:
    return observations["audio"].present & observations["video"].present


class LabelledSteps(NamedTuple):
    """Steps of clean and of damaged speech, with their true states."""

    cues: np.ndarray  # (steps, cues)
    audio: np.ndarray  # (steps, states): log-likelihoods
    video: np.ndarray
    states: np.ndarray  # (steps,)

    @classmethod
    def of(cls, by_stream: Mapping[Stream, np.ndarray], both: np.ndarray, states: np.ndarray, every: int) -> Self:
        chosen = np.flatnonzero(both)[::every]
        audio, video = (by_stream[stream][chosen] for stream in STREAMS)
        return cls(cues(by_stream, both)[chosen], audio, video, states[chosen])

    @staticmethod
    def stride(steps: int, states: int) -> int:
        return max(1, -(-steps * states // _MOST_VALUES))


@dataclass(frozen=True, eq=False)
class WeightEstimator:
    centres: np.ndarray  # (cues,)
    deviations: np.ndarray
    coefficients: np.ndarray  # (cues + 1, 2)
    scale: np.ndarray  # (): brings the exponents' sum to one for the most reliable steps

    def _inputs(self, raw: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [((raw - self.centres) / self.deviations).clip(-_FARTHEST, _FARTHEST), np.ones(len(raw))]
        )

    def exponents(
        self, by_stream: Mapping[Stream, np.ndarray], observations: Observations, audio_odds: float = 1.0
    ) -> Exponents:
        """Where a stream is missing, the other has exponent 1.

        ``audio_odds`` multiplies the ratio of the two and keeps their sum. The fit judges single steps, and so
        overrates the video, whose neighbouring steps say nearly the same.
        """
        if any(stream not in observations for stream in STREAMS):
            return {stream: observed.present.astype(float) for stream, observed in observations.items()}
        both = have_both(observations)
        found = self.scale * expit(self._inputs(cues(by_stream, both)) @ self.coefficients)
        tilted = found * (audio_odds, 1)
        found = tilted * (found.sum(axis=1) / tilted.sum(axis=1))[:, None]
        return {
            stream: np.where(both, own, observations[stream].present)
            for stream, own in zip(STREAMS, found.T, strict=True)
        }

    @classmethod
    def fit(cls, lessons: Sequence[LabelledSteps]) -> Self:
        """For the highest posterior of the true states."""
        labelled = LabelledSteps(*map(np.concatenate, zip(*lessons, strict=True)))
        steps, state_count = labelled.audio.shape
        shape = (labelled.cues.shape[1] + 1, len(STREAMS))
        untrained = cls(labelled.cues.mean(axis=0), labelled.cues.std(axis=0) + 1e-6, np.zeros(shape), np.array(1.0))
        inputs = untrained._inputs(labelled.cues)
        log_priors = np.log(np.bincount(labelled.states, minlength=state_count) + 1).astype(np.float32)
        true = np.arange(steps), labelled.states
        gaps = [(each - each[true][:, None]).astype(np.float32) for each in (labelled.audio, labelled.video)]

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = flat.reshape(shape)
            exponents = expit(inputs @ coefficients).astype(np.float32)
            posteriors, log_totals = _softmax(exponents[:, :1] * gaps[0] + exponents[:, 1:] * gaps[1] + log_priors)
            slopes = np.column_stack([np.einsum("ts,ts->t", posteriors, each) for each in gaps])
            gradient = inputs.T @ (slopes * exponents * (1 - exponents)) / steps
            gradient[:-1] += _DECAY * coefficients[:-1]
            return log_totals.mean(dtype=np.float64) + _DECAY / 2 * (coefficients[:-1] ** 2).sum(), gradient.ravel()

        start = np.zeros(shape)
        start[-1] = -1
        coefficients = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 60}).x.reshape(
            shape
        )
        usual = np.quantile(expit(inputs @ coefficients).sum(axis=1), 0.8)
        return cls(untrained.centres, untrained.deviations, coefficients, np.array(1 / usual))
