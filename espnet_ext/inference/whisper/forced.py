"""Whisper's own score of given transcripts of a clip."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix

import torch

from espnet_ext.inference.whisper.engine import CrossKV, Engine
from espnet_ext.inference.whisper.tree import Tree

# Each token of a pass is compared with every other, so many candidates are scored in several.
_MOST_TOKENS_A_PASS = 768
_MOST_LOGIT_ROWS = 64

type Candidate = tuple[int, ...]


@torch.no_grad()
def score(
    engine: Engine, kv: CrossKV, row: int, start: Sequence[int], candidates: Sequence[Sequence[int]], end: bool = True
) -> list[list[float]]:
    """For each candidate, the log-probability of each token and, with ``end``, of its ending there.

    What candidates begin with in common is computed once.
    """
    wanted = [(*candidate, engine.tokens.end) if end else tuple(candidate) for candidate in candidates]
    found: dict[Candidate, list[float]] = {(): []}
    for group in _passes(sorted(set(wanted) - {()})):
        found.update(zip(group, _score_together(engine, kv, row, start, group), strict=True))
    return [list(found[candidate]) for candidate in wanted]


def _shared(first: Candidate, second: Candidate) -> int:
    return len(commonprefix([first, second]))


def _passes(in_order: list[Candidate]) -> Iterator[list[Candidate]]:
    group: list[Candidate] = []
    tokens = 0
    for candidate in in_order:
        tokens += len(candidate) - (_shared(group[-1], candidate) if group else 0)
        if group and tokens > _MOST_TOKENS_A_PASS:
            yield group
            group, tokens = [], len(candidate)
        group.append(candidate)
    if group:
        yield group


def _score_together(
    engine: Engine, kv: CrossKV, row: int, start: Sequence[int], in_order: list[Candidate]
) -> list[list[float]]:
    """In sorted order, a candidate shares the most with the one before it."""
    tree = Tree(engine, kv)
    nodes = tree.add(row, start)[-1:]
    before: Candidate = ()
    chain = [0]  # for each token of a candidate, the node that predicts it
    predictors = []
    for candidate in in_order:
        chain = chain[: _shared(before, candidate[:-1]) + 1]
        added = tree.add(row, candidate[len(chain) - 1 : -1], nodes[chain[-1]])
        chain += range(len(nodes), len(nodes) + len(added))
        nodes += added
        predictors += chain
        before = candidate[:-1]
    found = iter(log_probs_of(engine, tree.run(nodes), predictors, [token for each in in_order for token in each]))
    return [[next(found) for _ in candidate] for candidate in in_order]


def log_probs_of(engine: Engine, hidden: torch.Tensor, rows: Sequence[int], tokens: Sequence[int]) -> list[float]:
    """That of each token, given the decoder's output in the row that goes with it."""
    row_of, token_of = torch.tensor([rows, tokens], device=engine.device)
    found = hidden.new_zeros(len(tokens))
    for first in range(0, len(hidden), _MOST_LOGIT_ROWS):
        log_probs = engine.logits(hidden[first : first + _MOST_LOGIT_ROWS]).log_softmax(dim=1)
        # Rows of later parts get a wrong value here, and theirs when their part comes.
        found = log_probs[(row_of - first).clamp(0, len(log_probs) - 1), token_of].where(row_of >= first, found)
    return found.tolist()
