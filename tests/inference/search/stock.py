"""ESPnet's own search, one utterance at a time, as the reference."""

import torch
from espnet2.legacy.nets.batch_beam_search import BatchBeamSearch
from espnet2.legacy.nets.scorers.ctc import CTCPrefixScorer
from espnet2.legacy.nets.scorers.length_bonus import LengthBonus

IMPOSSIBLE = -1e8


class FallingCtcScorer(CTCPrefixScorer):
    """ESPnet scores an impossible prefix -1e10 and its next token +1e10, so that it can win with a sum of 0."""

    def batch_score_partial(self, *arguments):
        scores, state = super().batch_score_partial(*arguments)
        return scores.clamp(max=0), state


class WideSearch(BatchBeamSearch):
    """ESPnet's fails when the beam is wider than the vocabulary."""

    def batch_beam(self, weighted_scores, ids):
        best = weighted_scores.view(-1).topk(min(self.beam_size, weighted_scores.numel())).indices
        return (best // self.n_vocab, best % self.n_vocab) * 2


@torch.no_grad()
def stock_search(model, lm, frames, settings, added=None):
    """``added`` is a further scorer and its weight."""
    parts = {
        "decoder": (model.decoder, 1 - settings.ctc_weight),
        "ctc": (FallingCtcScorer(model.ctc, model.eos), settings.ctc_weight),
        "lm": (lm, settings.lm_weight),
        "length_bonus": (LengthBonus(model.vocab_size), settings.penalty),
        "added": added or (None, 0),
    }
    search = WideSearch(
        {name: scorer for name, (scorer, _) in parts.items()},
        {name: weight for name, (_, weight) in parts.items()},
        settings.beam_size,
        model.vocab_size,
        model.sos,
        model.eos,
        pre_beam_score_key=None if settings.ctc_weight == 1 else "full",
        normalize_length=settings.normalize_length,
    )
    return [
        ([token for token in each.yseq.tolist() if token not in (model.eos, model.blank_id)], float(each.score))
        for each in search(frames, settings.maxlenratio, settings.minlenratio)
        if each.score > IMPOSSIBLE
    ]
