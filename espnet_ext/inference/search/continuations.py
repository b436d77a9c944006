"""One step of the search: the joint score of every continuation, and the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from espnet_ext.errors import UserError
from espnet_ext.inference.search.beam import Beam, Scorer
from espnet_ext.inference.search.ctc import BLANK, CtcPrefixScorer
from espnet_ext.inference.search.espnet_scorers import EspnetScorer


@dataclass
class JointScorer:
    """The scorers and their weights are by name."""

    full: dict[str, Scorer]
    partial: dict[str, EspnetScorer]
    ctc: CtcPrefixScorer | None
    weights: dict[str, float]
    penalty: float
    pre_beam: int | None  # how many of a hypothesis's likeliest tokens the partial scorers and CTC score; None: all
    vocabulary: int

    def __call__(self, beam: Beam) -> tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]:
        """The tokens that may follow each hypothesis, (N, candidates), and what each adds to its score.

        Also the (N, V) scores of each scorer but CTC.
        """
        scores, parts = torch.full((len(beam.prefixes), self.vocabulary), self.penalty, device=beam.device), []
        for name, scorer in self.full.items():
            parts.append(scorer(beam))
            scores.add_(parts[-1], alpha=self.weights[name])
        likeliest = scores.topk(self.pre_beam).indices if self.pre_beam else None
        for name, partial in self.partial.items():
            parts.append(partial(beam, likeliest))
            scores.add_(parts[-1], alpha=self.weights[name])
        candidates = torch.arange(self.vocabulary, device=beam.device).expand_as(scores)
        if self.ctc is None:
            return candidates, scores, parts
        if likeliest is not None:
            # The end is always a candidate, once. CTC rules out the blank that stands in for its other place.
            others = likeliest.masked_fill(likeliest == self.ctc.eos, BLANK)
            candidates = torch.nn.functional.pad(others, (0, 1), value=self.ctc.eos)
            scores = scores.gather(1, candidates)
        return candidates, self.ctc(beam, candidates).mul_(self.weights["ctc"]).add_(scores), parts

    def named(self, total: float, sums: Sequence[float], steps: int) -> dict[str, float]:
        """A hypothesis's parts. That of CTC is what the others leave of the total."""
        parts = dict(zip([*self.full, *self.partial], sums, strict=True))
        if self.ctc:
            others = self.penalty * steps + sum(self.weights[name] * part for name, part in parts.items())
            parts["ctc"] = (total - others) / self.weights["ctc"]
        return parts | {"length": steps}


def best_continuations(
    beam: Beam,
    totals: np.ndarray,
    candidates: torch.Tensor,
    scores: torch.Tensor,
    parts: Sequence[torch.Tensor],
    beam_size: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The parent's row, the token, the score and the token's parts of each utterance's best possible continuations."""
    grid = beam.to_grid(scores + beam.send(totals)[:, None], -torch.inf).flatten(1)
    best, cells = grid.topk(min(beam_size, grid.size(1)))
    # An empty cell of the grid can be among the best, and has no row.
    parents = (beam.send(beam.first_rows)[:, None] + cells // scores.size(1)).clamp_(max=len(scores) - 1)
    tokens = candidates[parents, cells % scores.size(1)]
    stacked = torch.stack([parents, tokens, best, *(part[parents, tokens] for part in parts)])
    chosen = stacked.flatten(1).cpu().numpy()  # the step's one trip to the host
    if np.isnan(chosen[2]).any():  # topk ranks it first
        raise UserError("The model or its LM gives NaN. Its weights are damaged, or its training diverged.")
    chosen = chosen[:, np.isfinite(chosen[2])]
    return chosen[0].astype(np.int64), chosen[1].astype(np.int64), chosen[2], chosen[3:].T
