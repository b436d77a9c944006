"""Attention, by the quickest of torch's kernels for the device, the number format and the number of queries."""

from functools import lru_cache

import torch
from torch.nn import functional

_MOST_SCORES_AT_ONCE = 1 << 20  # about what stays in a core's cache
_MOST_BAGGED_QUERIES = 32  # for more, it pays to convert the keys and values
_USUAL_QUERIES = 8  # of a search's step, which meets the same shapes again and again


def attend(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """All are (batch, heads, places, width / heads). Gives float32.

    ``mask`` is (batch, 1, 1 or queries, keys): bool, or else added to the scores.
    """
    if keys.is_cpu and keys.dtype == torch.bfloat16:
        return _attend_in_bfloat16(queries, keys, values, mask)
    if keys.is_cpu and keys.dtype == torch.float16:
        if queries.size(2) <= _MOST_BAGGED_QUERIES:
            return _attend_in_float16(queries, keys, values, mask)
        keys, values = keys.float().contiguous(), values.float()
    return functional.scaled_dot_product_attention(queries.to(keys.dtype), keys, values, mask).float()


def stored_keys(keys: torch.Tensor, key_type: torch.dtype) -> torch.Tensor:
    """The same shape, laid out in memory as ``attend`` reads it."""
    if keys.is_cpu and key_type == torch.float16:
        return keys.mT.to(key_type, memory_format=torch.contiguous_format).mT
    return keys.to(key_type).contiguous()


def _weights(scores: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    if mask is not None:
        scores = scores.add_(mask) if mask.is_floating_point() else scores.where(mask, -torch.inf)
    return scores.softmax(dim=-1)


def _attend_in_bfloat16(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None
) -> torch.Tensor:
    """On a CPU, torch's fused attention is no faster in bfloat16 than in float32. Plain products take half the time."""
    queries = (queries * queries.size(3) ** -0.5).to(keys.dtype)
    attended = torch.empty(queries.shape, device="cpu")
    at_once = max(1, _MOST_SCORES_AT_ONCE // (queries.size(2) * keys.size(2)))
    for row in range(len(queries)):
        for first in range(0, queries.size(1), at_once):
            heads = row, slice(first, first + at_once)
            scores = queries[heads] @ keys[heads].mT
            attended[heads] = _weights(scores, None if mask is None else mask[row]) @ values[heads]
    return attended


def _attend_in_float16(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None
) -> torch.Tensor:
    """A search's few queries are bound by reading memory, so half the bytes take half the time."""
    scores = _bagged_product((queries * queries.size(3) ** -0.5).half(), keys.mT)
    return _bagged_product(_weights(scores, mask), values).float()


def _bagged_product(weights: torch.Tensor, tables: torch.Tensor) -> torch.Tensor:
    """``weights @ tables`` as weighted sums of rows: no other kernel reads float16 quickly on every x86 CPU."""
    batch, heads, queries, rows = weights.shape
    indices, offsets = (_few_bags if batch * queries <= _USUAL_QUERIES else _bags)(batch * heads, queries, rows)
    sums = torch.embedding_bag(tables.flatten(0, 2), indices, offsets, per_sample_weights=weights.flatten())[0]
    return sums.view(batch, heads, queries, -1)


def _bags(tables: int, queries: int, rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    own_rows = torch.arange(tables * rows, dtype=torch.int32, device="cpu").view(tables, 1, rows)
    indices = own_rows.expand(-1, queries, -1).flatten()
    return indices, torch.arange(0, len(indices), rows, dtype=torch.int32, device="cpu")


_few_bags = lru_cache(maxsize=128)(_bags)
