"""From observations to words, with one model and one grammar."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from espnet_ext.config import Settings
from espnet_ext.hmm.alignment import Path
from espnet_ext.hmm.features import RATE, Observations, Stream
from espnet_ext.hmm.graph import Graph
from espnet_ext.hmm.lattice import Lattice
from espnet_ext.hmm.model import Hmm, joint_scores
from espnet_ext.hmm.reliability import WeightEstimator
from espnet_ext.hmm.search import Trellis, search
from espnet_ext.text.normalise import HAN

_BETWEEN_HAN = re.compile(f"(?<={HAN.pattern}) (?={HAN.pattern})")
_CONFIDENCE_SCALE = 0.05
_CONFIDENCE_BEAM = 80.0
_SAME_START_STEPS = 12  # a word that starts this near is the same word


class SearchSettings(Settings):
    audio_weight: Annotated[float, Field(ge=0, le=1)] | Literal["dynamic"] = 0.8  # the video has one less it
    audio_odds: float = Field(default=1.0, gt=0, le=1000)  # with dynamic weights, how much the audio is favoured
    lm_weight: float = Field(default=10.0, ge=0)
    penalty: float = 0.0  # for each word, in log-likelihood
    beam: float = Field(default=120.0, gt=0)
    most_tokens: int = Field(default=5000, ge=1)


def join_words(words: Iterable[str], spaces: bool) -> str:
    """Without ``spaces``, Chinese words follow each other directly."""
    text = " ".join(words)
    return text if spaces else _BETWEEN_HAN.sub("", text)


def stream_scores(
    model: Hmm,
    observations: Observations,
    before: Mapping[Stream, np.ndarray] | None = None,
    after: Mapping[Stream, np.ndarray] | None = None,
) -> dict[Stream, np.ndarray]:
    """(steps, states) for each stream of both. ``before`` and ``after`` are fMLLR transforms on either side of fMPE."""
    scores = {}
    for stream, own in model.streams.items():
        if stream in observations:
            features = own.features(observations[stream], (before or {}).get(stream), (after or {}).get(stream))
            scores[stream] = own.mixtures.log_likelihoods(features)
    return scores


class Decoder:
    def __init__(
        self, model: Hmm, graph: Graph, settings: SearchSettings, estimator: WeightEstimator | None = None
    ) -> None:
        self.model, self.graph, self.settings, self._estimator = model, graph, settings, estimator
        self._weights = graph.weights(model.stays, settings.lm_weight, settings.penalty)
        # A word pays its penalty as it starts, and must not be pruned for that.
        self._beam = settings.beam + abs(settings.penalty)

    def joint(self, observations: Observations, by_stream: Mapping[Stream, np.ndarray]) -> np.ndarray | None:
        """(steps, states); None if no stream that counts is there."""
        if self.settings.audio_weight == "dynamic":
            assert self._estimator
            exponents = self._estimator.exponents(by_stream, observations, self.settings.audio_odds)
        else:
            exponents = self.model.exponents(observations, self.settings.audio_weight)
        return joint_scores(by_stream, exponents) if exponents else None

    def best(self, scores: np.ndarray) -> Path:
        return Path(
            self.graph, search(self.graph, self._weights, scores, self._beam, self.settings.most_tokens).best_arcs()
        )

    def decode(self, scores: np.ndarray, nbest: int, confidences: bool) -> tuple[list[Path], list[float] | None]:
        """The best paths with distinct words, and if wanted the confidence of each word of the first."""
        graph, weights = self.graph, self._weights
        trellis = search(graph, weights, scores, self._beam, self.settings.most_tokens)
        paths = [Path(graph, trellis.best_arcs())]
        if nbest > 1 and trellis.end >= 0:
            found = Lattice.of(trellis, graph, weights, scores, self._beam).best_paths(trellis, graph, weights, scores)
            others = (path for arcs in found if (path := Path(graph, arcs)).texts() != paths[0].texts())
            paths += list(islice(others, nbest - 1))
        return paths, self._confidences(paths[0], trellis, scores) if confidences else None

    def scores_of(self, path: Path, scores: np.ndarray) -> tuple[float, dict[str, float]]:
        """Its log weight, and the parts of that. ``penalty`` is taken off for each word."""
        states, settings = path.states(), self.settings
        total = float(self._weights[path.arcs].sum() + scores[np.arange(len(states)), states].sum(dtype=float))
        lm, words = float(self.graph.log_probs[path.arcs].sum()), int((self.graph.labels[path.arcs] >= 0).sum())
        return total, {
            "acoustic": total - settings.lm_weight * lm + settings.penalty * words,
            "lm": lm,
            "length": words,
        }

    def _confidences(self, path: Path, trellis: Trellis, scores: np.ndarray) -> list[float]:
        """A word's is the lattice's posterior that it starts at about that time."""
        graph, weights = self.graph, self._weights
        if trellis.end < 0:
            return [0.0] * len(path.texts())
        lattice = Lattice.of(trellis, graph, weights, scores, _CONFIDENCE_BEAM)
        starts = graph.labels[lattice.arcs] >= 0
        labels, steps = graph.labels[lattice.arcs[starts]], lattice.frames[starts]  # the steps never fall
        posteriors = lattice.expect(weights, scores, _CONFIDENCE_SCALE).posteriors[starts]
        confidences, spoken = [], graph.labels[path.arcs]
        for label, word in zip(spoken[spoken >= 0], path.words(), strict=True):
            step = round(word.start_s * RATE)
            near = slice(*np.searchsorted(steps, [step - _SAME_START_STEPS, step + _SAME_START_STEPS + 1]))
            confidences.append(min(1.0, float(posteriors[near][labels[near] == label].sum())))
        return confidences
