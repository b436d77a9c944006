"""Whisper's layers with their weights prepared for decoding. They take float32 (batch, places, width)."""

import copy
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from espnet_ext.inference.whisper.attention import attend, stored_keys
from espnet_ext.inference.whisper.precision import Arithmetic
from espnet_ext.nets.whisper.attention import Attention, Memory, join_heads, split_heads

_MOST_CPU_PLACES = 500  # at once in a feed-forward layer, so that its wide middle stays in the cache


class KeysValues(NamedTuple):
    """A memory as one attention layer sees it."""

    keys: torch.Tensor  # (batch, heads, places, width / heads)
    values: torch.Tensor
    mask: torch.Tensor | None  # (batch, 1, 1, places): bool, or else added to the scores
    present: torch.Tensor | None  # bool (batch, 1, 1): the memory is not empty

    def of(self, rows: torch.Tensor | slice) -> "KeysValues":
        mask, present = (None if each is None else each[rows] for each in (self.mask, self.present))
        return KeysValues(self.keys[rows], self.values[rows], mask, present)

    def at(self, places: slice) -> "KeysValues":
        mask = None if self.mask is None else self.mask[..., places]
        return KeysValues(self.keys[:, :, places], self.values[:, :, places], mask, self.present)


class FeedForward:
    def __init__(self, norm: torch.nn.Module, layers: Any, arithmetic: Arithmetic) -> None:
        self._norm = copy.deepcopy(norm)
        self._widen, self._narrow = arithmetic.linear(layers[0]), arithmetic.linear(layers[2])

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        if rows.is_cpu and rows.size(1) > _MOST_CPU_PLACES:
            return torch.cat([self(part) for part in rows.split(_MOST_CPU_PLACES, dim=1)], dim=1)
        return self._narrow(functional.gelu(self._widen(self._norm(rows))))


class SelfAttention:
    """``project`` and ``out`` treat every row alike, so they can serve several batches at once."""

    def __init__(self, norm: torch.nn.Module, attention: Attention, arithmetic: Arithmetic) -> None:
        self._norm, self._heads, self._arithmetic = copy.deepcopy(norm), attention.heads, arithmetic
        self._project = arithmetic.linear(attention.query, attention.key, attention.value)
        self.out = arithmetic.linear(attention.out)

    def project(self, rows: torch.Tensor) -> torch.Tensor:
        return self._project(self._norm(rows))

    def attend(
        self, projected: torch.Tensor, mask: torch.Tensor | None, cache: torch.Tensor | None = None
    ) -> torch.Tensor:
        """``cache`` is (2, batch, heads, places, width / heads). Its last places get the rows' keys and values."""
        places = projected.size(1)
        projected = projected.unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        if cache is None:
            cache = projected[1:].to(self._arithmetic.key_type(places), memory_format=torch.contiguous_format)
        else:
            cache[:, :, :, -places:] = projected[1:]
        return join_heads(attend(projected[0], cache[0], cache[1], mask))

    def __call__(self, rows: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
        return self.out(self.attend(self.project(rows), mask))


class CrossAttention:
    def __init__(self, norm: torch.nn.Module, attention: Attention, arithmetic: Arithmetic) -> None:
        self._norm, self._heads, self._arithmetic = copy.deepcopy(norm), attention.heads, arithmetic
        self._query, self.out = arithmetic.linear(attention.query), arithmetic.linear(attention.out)
        self._project = arithmetic.linear(attention.key, attention.value)

    def keys_values(self, memory: Memory) -> KeysValues:
        projected = self._project(memory.values).unflatten(2, (2, self._heads, -1)).permute(2, 0, 3, 1, 4)
        key_type = self._arithmetic.memory_type(projected.size(3))
        keys, values = stored_keys(projected[0], key_type), projected[1].to(key_type).contiguous()
        present = None if memory.mask is None else memory.mask.any(dim=1)[:, None, None]
        return KeysValues(keys, values, memory.attention_mask(), present)

    def queries(self, rows: torch.Tensor) -> torch.Tensor:
        return self._query(self._norm(rows))

    def attend(self, queries: torch.Tensor, cached: KeysValues) -> torch.Tensor:
        return join_heads(attend(split_heads(queries, self._heads), cached.keys, cached.values, cached.mask))

    def __call__(self, rows: torch.Tensor, cached: KeysValues) -> torch.Tensor:
        return self.out(self.attend(self.queries(rows), cached))


class GatedLayer:
    def __init__(self, block: Any, arithmetic: Arithmetic) -> None:
        self.attention = CrossAttention(block.attn_ln, block.attn, arithmetic)
        self._feed_forward = FeedForward(block.ff_ln, block.ff, arithmetic)
        self._attention_gate, self._feed_forward_gate = block.attn_gate.tanh().item(), block.ff_gate.tanh().item()

    def __call__(self, rows: torch.Tensor, cached: KeysValues) -> torch.Tensor:
        changed = rows.add(self.attention(rows, cached), alpha=self._attention_gate)
        changed.add_(self._feed_forward(changed), alpha=self._feed_forward_gate)
        return changed if cached.present is None else changed.where(cached.present, rows)


class EncoderLayer:
    def __init__(self, block: Any, arithmetic: Arithmetic) -> None:
        self.own = SelfAttention(block.attn_ln, block.attn, arithmetic)
        self.feed_forward = FeedForward(block.mlp_ln, block.mlp, arithmetic)


class DecoderLayer(EncoderLayer):
    def __init__(self, block: Any, arithmetic: Arithmetic) -> None:
        super().__init__(block, arithmetic)
        self.gated = {name: GatedLayer(gated, arithmetic) for name, gated in block.gated.items()}
        self.audio = CrossAttention(block.cross_attn_ln, block.cross_attn, arithmetic)
