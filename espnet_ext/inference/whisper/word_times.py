"""When each token and word was said, from where the decoder's alignment heads attend."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from espnet_ext.inference.whisper.engine import CrossKV, Engine
from espnet_ext.inference.whisper.forced import log_probs_of
from espnet_ext.inference.whisper.tree import Tree
from espnet_ext.nets.whisper.sizes import SECONDS_PER_POSITION
from espnet_ext.text.whisper_words import split_words

_MEDIAN_POSITIONS = 7
# A token's attention is on its sound while it is above this share of its peak. That is narrower than the sound.
_ATTENDED_SHARE = 0.15
_SOUND_BEYOND_ATTENTION = round(0.1 / SECONDS_PER_POSITION)
_SHORTEST_PAUSE = round(0.3 / SECONDS_PER_POSITION)


class Word(NamedTuple):
    text: str  # with its leading space and its punctuation
    start: float  # seconds into the clip
    end: float
    probability: float  # the mean of its tokens'


@torch.no_grad()
def word_times(engine: Engine, kv: CrossKV, row: int, start: Sequence[int], tokens: Sequence[int]) -> list[Word]:
    """The words' texts, joined, are the transcript. Punctuation takes no time: it stands for the pause."""
    if not tokens:
        return []
    times, hidden = _align(engine, kv, row, start, tokens)
    probabilities = np.exp(log_probs_of(engine, hidden, range(len(tokens)), tokens))
    return [
        Word(text, times[spoken[0]][0], times[spoken[-1]][1], float(probabilities[spoken].mean()))
        for text, spoken in split_words([engine.tokens.bytes_of(token) for token in tokens])
    ]


def _alignment_heads(engine: Engine) -> dict[int, list[int]]:
    """By layer. For a model that names none, or names those of a deeper decoder, all of the upper half."""
    layers, heads, named = engine.sizes.decoder_layers, engine.sizes.heads, engine.tokens.alignment_heads
    if not named or any(layer >= layers or head >= heads for layer, head in named):
        return {layer: list(range(heads)) for layer in range(layers // 2, layers)}
    return {layer: [head for its_layer, head in named if its_layer == layer] for layer, _ in named}


@torch.no_grad()
def _align(
    engine: Engine, kv: CrossKV, row: int, start: Sequence[int], tokens: Sequence[int]
) -> tuple[list[tuple[float, float]], torch.Tensor]:
    """The times, and the decoder's output (tokens, width) that predicts each token."""
    seconds, heads = kv.seconds[row], _alignment_heads(engine)
    positions = max(1, int(seconds / SECONDS_PER_POSITION))
    places = slice(positions) if kv.place_of is None else kv.place_of[:positions]
    # An input attends to the sound of the token that it predicts. The input before the first of these takes up the
    # silence before the speech, and the last, which predicts the end, the silence after it.
    watched = slice(len(start) - 2, len(start) + len(tokens))
    by_layer = []

    def watch(layer: int, queries: torch.Tensor, keys: torch.Tensor) -> None:
        if layer in heads:
            scores = queries[0, heads[layer], watched] @ keys[0, heads[layer]][:, places].float().mT
            weights = (scores / math.sqrt(queries.size(3))).softmax(dim=2)
            by_layer.append(torch.stack([_evidence(weights).sum(dim=0), weights.sum(dim=0)]))

    tree = Tree(engine, kv)
    hidden = tree.run(tree.add(row, [*start, *tokens])[len(start) - 1 : -1], watch)
    evidence, attention = torch.stack(by_layer).sum(dim=0).cpu().numpy()
    spans = map(_without_pauses, attention[1:-1], pairwise(best_path(evidence)[1:]))
    return [(_seconds(first), _seconds(last)) for first, last in spans], hidden


def _seconds(position: int) -> float:
    return round(position * SECONDS_PER_POSITION, 2)


def _without_pauses(attention: np.ndarray, span: tuple[int, int]) -> tuple[int, int]:
    """The path gives every position to some token, so a pause ends up in the spans on both sides of it."""
    first, last = span
    if last - first <= _SHORTEST_PAUSE:
        return span
    # The stretch that has the most attention above the threshold.
    sums = np.concatenate([[0], (attention[first:last] - _ATTENDED_SHARE * attention[first:last].max()).cumsum()])
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = first + int(sums[: end + 1].argmin()) - _SOUND_BEYOND_ATTENTION
    end += first + _SOUND_BEYOND_ATTENTION
    return start if start - first >= _SHORTEST_PAUSE else first, end if last - end >= _SHORTEST_PAUSE else last


def _evidence(weights: torch.Tensor) -> torch.Tensor:
    """(heads, tokens, positions): how much more a token attends to a position than the others do, smoothed."""
    centred = weights - weights.mean(dim=1, keepdim=True)
    standard = centred / centred.square().mean(dim=1, keepdim=True).sqrt().clamp(min=1e-12)
    return running_median(standard, _MEDIAN_POSITIONS)


def running_median(values: torch.Tensor, width: int) -> torch.Tensor:
    """Along the last axis, by half a bubble sort of shifted copies. torch's own median takes ten times as long."""
    shifted = list(functional.pad(values, (width // 2, width // 2), "replicate").unfold(-1, width, 1).unbind(-1))
    for _ in range(width // 2 + 1):
        largest, *others = shifted
        shifted = []
        for other in others:
            shifted.append(largest.minimum(other))
            largest = largest.maximum(other)
    return largest


def best_path(evidence: np.ndarray) -> list[int]:
    """Dynamic time warping through (tokens, positions), corner to corner: the first position of each token."""
    sums = evidence.astype(np.float64).cumsum(axis=1)
    totals, entries = sums[0], []  # the best path's evidence up to each position of the latest token
    for token_sums in sums[1:]:
        # A token starts at the last position of the one before it, or at the next.
        stepped = np.concatenate([[-np.inf], totals[:-1]])
        entering = np.maximum(totals, stepped) - np.concatenate([[0.0], token_sums[:-1]])
        entries.append((entering, stepped >= totals))
        totals = np.maximum.accumulate(entering) + token_sums
    last, firsts = evidence.shape[1] - 1, []
    for entering, has_stepped in reversed(entries):
        firsts.append(int(entering[: last + 1].argmax()))
        last = firsts[-1] - int(has_stepped[firsts[-1]])
    return [0, *reversed(firsts)]
