"""Any scorer with ESPnet's interface, in our search. The only importer of ESPnet's legacy paths."""

import copy
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

import torch
from espnet2.legacy.nets.scorer_interface import BatchScorerInterface, PartialScorerInterface

from espnet_ext.errors import UserError
from espnet_ext.inference.search.beam import Beam


def check_interface(scorer: object) -> None:
    if not isinstance(scorer, BatchScorerInterface):
        raise UserError(f"{type(scorer).__name__} cannot join a search. Derive it from ESPnet's BatchScorerInterface.")


def build_scorer(name: str, tokens: object, conf: dict[str, Any]) -> Any:
    installed = entry_points(group="espnet_ext.scorer")
    if name not in installed.names:
        raise UserError(f"The search names the scorer {name}, which is not installed. Install its plugin.")
    try:
        scorer = installed[name].load()(tokens, **conf)
    except TypeError as error:
        raise UserError(f"scorers.{name}.conf: {error}.") from None
    check_interface(scorer)
    return scorer


def is_partial(scorer: object) -> bool:
    """Whether it scores only the tokens that the others found likely."""
    return isinstance(scorer, PartialScorerInterface)


class _Utterance:
    """A scorer's work on one utterance. It sees no padding, so it needs to know nothing of batches."""

    def __init__(self, scorer: Any, frames: torch.Tensor) -> None:
        self.scorer = copy.copy(scorer)  # some keep what they know of the utterance in themselves
        self.frames = frames
        self.states = [self.scorer.batch_init_state(frames)]

    def select(self, parents: list[int], tokens: list[int]) -> None:
        choices = zip(parents, tokens, strict=True) if is_partial(self.scorer) else zip(parents, strict=True)
        self.states = [self.scorer.select_state(self.states, *choice) for choice in choices]

    def score(self, prefixes: torch.Tensor, candidates: torch.Tensor | None) -> torch.Tensor:
        frames = self.frames.expand(len(prefixes), -1, -1)
        if is_partial(self.scorer):
            scores, self.states = self.scorer.batch_score_partial(prefixes, candidates, self.states, frames)
        else:
            scores, self.states = self.scorer.batch_score(prefixes, self.states, frames)
        return scores


class EspnetScorer:
    def __init__(self, scorer: Any, encoded: Sequence[torch.Tensor]) -> None:
        self.utterances = [_Utterance(scorer, frames) for frames in encoded]
        self.previous: Beam | None = None

    def __call__(self, beam: Beam, candidates: torch.Tensor | None = None) -> torch.Tensor:
        if beam.survivors is not None:
            self.utterances = [self.utterances[place] for place in beam.survivors]
        prefixes, scores = beam.send(beam.prefixes), []
        for utterance, first, count in zip(self.utterances, beam.first_rows, beam.counts, strict=True):
            rows = slice(first, first + count)
            if self.previous is not None:
                parents = beam.parents[rows]
                parents = parents - self.previous.first_rows[self.previous.utterances[parents]]
                utterance.select(parents.tolist(), beam.prefixes[rows, -1].tolist())
            scores.append(utterance.score(prefixes[rows], None if candidates is None else candidates[rows]))
        self.previous = beam
        return torch.cat(scores)
