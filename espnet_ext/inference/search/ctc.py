"""CTC prefix scores (Watanabe et al., 2017, algorithm 2) with no loop over frames.

The score of every next token is one matrix product of a prefix's forward probabilities with the posteriors. The
recursion is then needed only for the prefixes that stay in the beam, and being linear, it is a cumulative sum.
All is in float64, in which neither form loses a digit that float32 would keep.
"""

from collections.abc import Sequence

import torch
from espnet2.asr.ctc import CTC
from torch.nn import functional

from espnet_ext.inference.search.beam import Beam
from espnet_ext.nets.frontend import frame_mask

BLANK = 0
_LOWEST_LOG_POSTERIOR = -350.0  # the product of two such probabilities is still a normal float64


def _recurrence(entering: torch.Tensor, staying: torch.Tensor) -> torch.Tensor:
    """Along the frames, in logs: ``result[t] = (result[t - 1] + entering[t]) * staying[t]``."""
    stayed = staying.cumsum(dim=1)
    return stayed + (entering - stayed + staying).logcumsumexp(dim=1)


def _delayed(values: torch.Tensor) -> torch.Tensor:
    """(N, T) -> (N, T + 1), impossible before the first frame."""
    return functional.pad(values, (1, 0), value=-torch.inf)


class CtcPrefixScorer:
    """Called once with each beam of one batch."""

    def __init__(self, ctc: CTC, encoded: Sequence[torch.Tensor], eos: int) -> None:
        self.eos = eos
        self.lengths = torch.tensor([len(frames) for frames in encoded], device=encoded[0].device)
        shape = (len(encoded), ctc.ctc_lo.out_features, max(map(len, encoded)))
        self.posteriors = encoded[0].new_ones(shape, dtype=torch.float64)  # (B, V, T)
        for target, frames in zip(self.posteriors, encoded, strict=True):
            target[:, : len(frames)] = ctc.log_softmax(frames[None])[0].T.double().clamp(_LOWEST_LOG_POSTERIOR).exp()
        # (N, T + 1): the log probability that the first t frames spell the prefix, and do so ending in a blank.
        self.spelt = self.spelt_to_blank = functional.pad(self.posteriors[:, BLANK].log().cumsum(dim=1), (1, 0))
        self.last_tokens = torch.full_like(self.lengths, -1)
        self.prefix_scores = self.posteriors.new_zeros(len(encoded))  # (N,) of all sentences that begin so

    def _advance(self, beam: Beam, utterances: torch.Tensor, padding: torch.Tensor) -> None:
        parents, tokens = beam.send(beam.parents), beam.send(beam.prefixes[:, -1])
        # A repeated token needs a blank before it.
        repeats = (tokens == self.last_tokens[parents])[:, None]
        ready = torch.where(repeats, self.spelt_to_blank[parents], self.spelt[parents])[:, :-1]
        emitted = self.posteriors[utterances, tokens].log()
        self.prefix_scores = (ready + emitted).masked_fill_(padding, -torch.inf).logsumexp(dim=1)
        to_token = _delayed(_recurrence(ready, emitted))
        self.spelt_to_blank = _delayed(_recurrence(to_token[:, :-1], self.posteriors[:, BLANK].log()[utterances]))
        self.spelt = torch.logaddexp(to_token, self.spelt_to_blank)
        self.last_tokens = tokens

    def __call__(self, beam: Beam, candidates: torch.Tensor) -> torch.Tensor:
        """(N, candidates): the log of each one's share of its prefix's probability. Impossible is minus infinity."""
        self.posteriors, self.lengths = beam.keep_survivors(self.posteriors), beam.keep_survivors(self.lengths)
        utterances = beam.send(beam.utterances)
        lengths = self.lengths[utterances]
        padding = ~frame_mask(lengths, self.posteriors.size(2))
        if beam.prefixes.shape[1] > 1:
            self._advance(beam, utterances, padding)

        def relative(spelt: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            """Probabilities over their largest, and the log of that."""
            ready = spelt[:, :-1].masked_fill(padding, -torch.inf)
            peak = ready.amax(dim=1, keepdim=True).nan_to_num_(neginf=0.0)
            return functional.threshold(ready - peak, _LOWEST_LOG_POSTERIOR, -torch.inf).exp_(), peak

        ready, peak = relative(self.spelt)
        scores = beam.to_rows(beam.to_grid(ready) @ self.posteriors.mT).gather(1, candidates).log_().add_(peak)
        ready, peak = relative(self.spelt_to_blank)
        repeated = (ready * self.posteriors[utterances, self.last_tokens]).sum(dim=1, keepdim=True).log_().add_(peak)
        scores = torch.where(candidates == self.last_tokens[:, None], repeated, scores)
        scores = torch.where(candidates == self.eos, self.spelt.gather(1, lengths[:, None]), scores)
        return scores.masked_fill_(candidates == BLANK, -torch.inf).sub_(self.prefix_scores[:, None])
