"""One step of the search: the joint score of every continuation, and the best of them."""

from dataclasses import dataclass

import numpy as np
import torch

from espnet_ext.errors import UserError
from espnet_ext.inference.search.beam import Beam, Scorer
from espnet_ext.inference.search.ctc import BLANK, CtcPrefixScorer
from espnet_ext.inference.search.espnet_scorers import EspnetScorer


@dataclass
class JointScorer:
    """Each scorer comes with its weight."""

    full: list[tuple[Scorer, float]]
    partial: list[tuple[EspnetScorer, float]]
    ctc: tuple[CtcPrefixScorer, float] | None
    penalty: float
    pre_beam: int | None  # how many of a hypothesis's likeliest tokens the partial scorers and CTC score; None: all
    vocabulary: int

    def __call__(self, beam: Beam) -> tuple[torch.Tensor, torch.Tensor]:
        """The tokens that may follow each hypothesis, (N, candidates), and what each adds to its score."""
        scores = torch.full((len(beam.prefixes), self.vocabulary), self.penalty, device=beam.device)
        for scorer, weight in self.full:
            scores.add_(scorer(beam), alpha=weight)
        likeliest = scores.topk(self.pre_beam).indices if self.pre_beam else None
        for partial, weight in self.partial:
            scores.add_(partial(beam, likeliest), alpha=weight)
        candidates = torch.arange(self.vocabulary, device=beam.device).expand_as(scores)
        if self.ctc is None:
            return candidates, scores
        ctc, weight = self.ctc
        if likeliest is not None:
            # The end is always a candidate, once. CTC rules out the blank that stands in for its other place.
            others = likeliest.masked_fill(likeliest == ctc.eos, BLANK)
            candidates = torch.nn.functional.pad(others, (0, 1), value=ctc.eos)
            scores = scores.gather(1, candidates)
        return candidates, ctc(beam, candidates).mul_(weight).add_(scores)


def best_continuations(
    beam: Beam, totals: np.ndarray, candidates: torch.Tensor, scores: torch.Tensor, beam_size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parent's row, the token and the score of each utterance's best, leaving out the impossible."""
    grid = beam.to_grid(scores + beam.send(totals)[:, None], -torch.inf).flatten(1)
    best, cells = grid.topk(min(beam_size, grid.size(1)))
    # An empty cell of the grid can be among the best, and has no row.
    parents = (beam.send(beam.first_rows)[:, None] + cells // scores.size(1)).clamp_(max=len(scores) - 1)
    tokens = candidates[parents, cells % scores.size(1)]
    chosen = torch.stack([parents, tokens, best]).flatten(1).cpu().numpy()  # the step's one trip to the host
    if np.isnan(chosen[2]).any():  # topk ranks it first
        raise UserError("The model or its LM gives NaN. Its weights are damaged, or its training diverged.")
    chosen = chosen[:, np.isfinite(chosen[2])]
    return chosen[0].astype(np.int64), chosen[1].astype(np.int64), chosen[2]
