"""Attention, by the quickest of torch's kernels for the device, the number format and the number of queries."""

from functools import lru_cache

import torch
from torch.nn import functional

from espnet_ext.inference.search.linear import cpu_has_bfloat16

# oneDNN compiles a kernel for each new shape, which only attention to many places pays back.
_FEWEST_BFLOAT16_PLACES = 512
_MOST_SCORES_AT_ONCE = 1 << 21  # about what stays in the cache
_MOST_BAGGED_QUERIES = 32  # for more, it pays to convert the keys and values
_USUAL_QUERIES = 8  # of a search's step, which meets the same shapes again and again


def attend(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """All are (batch, heads, places, width / heads). Gives float32.

    ``mask`` is (batch, 1, 1 or queries, keys): bool, or else added to the scores.
    """
    if keys.is_cpu and keys.dtype == torch.float16:
        if queries.size(2) <= _MOST_BAGGED_QUERIES:
            return _attend_in_float16(queries, keys, values, mask)
        if bfloat16_pays(keys.size(2)):
            keys, values = keys.bfloat16(), values.bfloat16()
        else:
            keys, values = keys.float().contiguous(), values.float()
    if keys.is_cpu and keys.dtype == torch.bfloat16:
        return _attend_in_bfloat16(queries, keys, values, mask)
    return functional.scaled_dot_product_attention(queries.to(keys.dtype), keys, values, mask).float()


def bfloat16_pays(places: int) -> bool:
    return places >= _FEWEST_BFLOAT16_PLACES and cpu_has_bfloat16()


def stored_keys(keys: torch.Tensor, key_type: torch.dtype) -> torch.Tensor:
    """The same shape, laid out in memory as ``attend`` reads it."""
    if keys.is_cpu and key_type == torch.float16:
        return keys.mT.to(key_type, memory_format=torch.contiguous_format).mT
    return keys.to(key_type).contiguous()


def _bias(mask: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return mask.to(like.dtype) if mask.is_floating_point() else like.new_zeros(()).where(mask, -torch.inf)


def _attend_in_bfloat16(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None
) -> torch.Tensor:
    """On a CPU, torch's fused attention is no faster in bfloat16 than in float32. Plain products take half the time."""
    queries = (queries * queries.size(3) ** -0.5).to(keys.dtype)
    attended = torch.empty(queries.shape, device="cpu")
    batch, heads, asking = queries.shape[:3]
    at_once = min(heads, max(1, _MOST_SCORES_AT_ONCE // (asking * keys.size(2))))
    # One buffer for all heads: fresh memory of this size costs more than the products.
    scores = keys.new_empty(at_once, asking, keys.size(2))
    for row in range(batch):
        for first in range(0, heads, at_once):
            own, weights = (row, slice(first, first + at_once)), scores[: heads - first]
            if mask is None:
                torch.bmm(queries[own], keys[own].mT, out=weights)
            else:
                torch.baddbmm(_bias(mask[row], keys), queries[own], keys[own].mT, out=weights)
            attended[own] = torch.softmax(weights, dim=-1, out=weights) @ values[own]
    return attended


def _attend_in_float16(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None
) -> torch.Tensor:
    """A search's few queries are bound by reading memory, so half the bytes take half the time."""
    scores = _bagged_product((queries * queries.size(3) ** -0.5).half(), keys.mT)
    if mask is not None:
        scores += _bias(mask, scores)
    return _bagged_product(scores.softmax(dim=-1), values).float()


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
