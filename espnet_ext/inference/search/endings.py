"""The finished hypotheses of a batch, and the rules for when an utterance's search is over."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from espnet_ext.inference.settings import SearchSettings


class Ending(NamedTuple):
    tokens: list[int]  # without the sentence marks
    score: float  # the weighted sum of the parts
    rank: float  # the same, or with normalize_length the score a token
    parts: dict[str, float]  # each scorer's log score; "length" counts the steps, each of which gets the penalty


# A search is over once the best endings of three steps in a row, the last of them two steps ago, are all this far
# below the best ending of all (Watanabe et al., 2017, equation 50).
_HOPELESS = 10.0
_STEPS_COMPARED, _STEPS_AGO = 3, 2


class Endings:
    def __init__(self, lengths: Sequence[int], settings: SearchSettings) -> None:
        frames, ratio = np.array(lengths), settings.maxlenratio
        if ratio < 0:
            self.most_steps = np.full_like(frames, max(1, int(-ratio)))
        else:
            self.most_steps = np.maximum(1, ((ratio or 1) * frames).astype(int))
        self.first_step = (settings.minlenratio * frames).astype(int)
        self.detects_end = ratio == 0
        self.most_endings = settings.most_endings
        self.best = np.full(len(frames), -np.inf)
        self._recent_best: deque[np.ndarray] = deque(maxlen=_STEPS_COMPARED + _STEPS_AGO)
        self._by_token = settings.normalize_length
        self._found: list[list[Ending]] = [[] for _ in lengths]

    def add(
        self,
        step: int,
        utterances: np.ndarray,
        tokens: list[list[int]],
        scores: np.ndarray,
        parts: list[dict[str, float]],
    ) -> None:
        """Call once a step, with the hypotheses that end in it."""
        long_enough = step >= self.first_step[utterances]
        best = np.full_like(self.best, -np.inf)
        np.maximum.at(best, utterances[long_enough], scores[long_enough])
        self._recent_best.append(best)
        self.best = np.maximum(self.best, best)
        # ESPnet counts one more end mark in the last step.
        ranks = scores / (step + 1 + (step + 1 == self.most_steps[utterances])) if self._by_token else scores
        for place in np.flatnonzero(long_enough).tolist():
            self._found[utterances[place]].append(
                Ending(tokens[place], float(scores[place]), float(ranks[place]), parts[place])
            )

    def are_enough(self) -> np.ndarray:
        """bool, for each utterance of the batch."""
        if self.most_endings:
            return np.array([len(found) >= self.most_endings for found in self._found])
        if not self.detects_end or len(self._recent_best) < _STEPS_COMPARED + _STEPS_AGO:
            return np.zeros(len(self.best), bool)
        compared = np.stack(list(self._recent_best)[:_STEPS_COMPARED])
        return (np.isfinite(compared) & (compared < self.best - _HOPELESS)).all(axis=0)

    def nbest(self) -> list[list[Ending]]:
        return [sorted(found, key=lambda ending: -ending.rank) for found in self._found]
