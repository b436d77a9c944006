"""The decoder, run over a growing tree of tokens for each clip.

Every token has one place in its clip's cache of keys and values, and sees the places of its ancestors. So the
hypotheses of a beam, and the candidates of a scoring, share what they have in common, and nothing is ever reordered.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from espnet_ext.inference.whisper.engine import CrossKV, Engine
from espnet_ext.nets.whisper.attention import split_heads

_FIRST_CAPACITY = 128
# Large passes are rounded up to a multiple of this many tokens: oneDNN keeps a kernel for each shape that it meets.
_TOKEN_MULTIPLE = 16
# Not cuDNN's attention, which builds a plan for each new length, and so at every step.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_ROOT = np.empty(0, np.int64)


class Node(NamedTuple):
    batch: "_Batch"
    clip: int
    path: np.ndarray  # the places of its ancestors in the cache, then its own


class Tree:
    """``add`` tokens, then ``run`` them all in one pass. A clip that got none for a pass is finished and let go.

    Rows are counted through all of ``kvs``. These share each read of the weights, with no copy and no padding.
    """

    def __init__(self, engine: Engine, *kvs: CrossKV) -> None:
        self._engine, self._batches = engine, [_Batch(engine, kv) for kv in kvs]
        self._rows = [(batch, clip) for batch, kv in zip(self._batches, kvs, strict=True) for clip in kv.clips]

    def add(self, row: int, tokens: Sequence[int], after: Node | None = None) -> list[Node]:
        """A chain of tokens for a row, from the start or after a node of any pass."""
        (batch, clip), path = self._rows[row], _ROOT if after is None else after.path
        if len(path) + len(tokens) > self._engine.sizes.text_positions:
            raise ValueError(f"Whisper's decoder takes at most {self._engine.sizes.text_positions} tokens in a row.")
        waiting = batch.waiting.setdefault(clip, [])
        first = batch.filled + len(waiting)
        whole = np.concatenate([path, np.arange(first, first + len(tokens))])
        nodes = [Node(batch, clip, whole[: len(path) + count + 1]) for count in range(len(tokens))]
        waiting += [(token, node.path) for token, node in zip(tokens, nodes, strict=True)]
        return nodes

    @torch.no_grad()
    @sdpa_kernel(_ATTENTION_KERNELS)
    def run(
        self, wanted: Sequence[Node], watch: Callable[[int, torch.Tensor, torch.Tensor], None] | None = None
    ) -> torch.Tensor:
        """The decoder's output, (wanted, width), at nodes added since the last pass.

        ``watch`` is given each layer's number, and the queries and keys of its attention to the first batch's audio.
        """
        engine, passes = self._engine, [batch.begin_pass() for batch in self._batches if batch.waiting]
        sizes = [each.tokens.numel() for each in passes]

        def joined(parts: Iterable[torch.Tensor]) -> torch.Tensor:
            """Each batch's (clips, tokens, width) -> (1, all of those, width)"""
            first, *others = (part.flatten(0, 1) for part in parts)
            return (torch.cat([first, *others]) if others else first)[None]

        def apart(rows: torch.Tensor) -> Iterator[tuple[torch.Tensor, _Pass]]:
            for part, each in zip(rows[0].split(sizes), passes, strict=True):
                yield part.unflatten(0, each.tokens.shape), each

        rows = joined(engine.embedding[each.tokens] + engine.positions[each.positions] for each in passes)
        for number, layer in enumerate(engine.layers):
            for name, gated in layer.gated.items():
                rows = joined(
                    gated(part, each.batch.memories[name][number]) if name in each.batch.memories else part
                    for part, each in apart(rows)
                )
            projected = apart(layer.own.project(rows))
            rows += layer.own.out(
                joined(layer.own.attend(part, each.mask, each.cache[number]) for part, each in projected)
            )
            queries = [(part, each.batch.audio[number]) for part, each in apart(layer.audio.queries(rows))]
            if watch:
                watch(number, split_heads(queries[0][0], engine.sizes.heads), queries[0][1].keys)
            rows += layer.audio.out(joined(layer.audio.attend(*each) for each in queries))
            rows += layer.feed_forward(rows)
        # By batch and clip: from a token's place in the cache to its row.
        offsets = {
            (each.batch, clip): start + (place + 1) * each.tokens.size(1) - each.batch.filled
            for each, start in zip(passes, accumulate(sizes, initial=0), strict=False)
            for place, clip in enumerate(each.batch.clips)
        }
        chosen = [offsets[node.batch, node.clip] + int(node.path[-1]) for node in wanted]
        return engine.last_norm(rows[0, torch.tensor(chosen, device=engine.device)])


class _Pass(NamedTuple):
    batch: "_Batch"
    tokens: torch.Tensor  # (clips, tokens)
    positions: torch.Tensor
    mask: torch.Tensor  # (clips, 1, tokens, places): 0 where a token sees, else -inf
    cache: torch.Tensor


class _Batch:
    """Clips that were encoded together, and their KV cache."""

    def __init__(self, engine: Engine, kv: CrossKV) -> None:
        self._engine, self.audio, self.memories = engine, kv.audio, kv.memories
        self.clips = list(range(len(kv.audio[0].keys)))  # those that the tensors above and the cache hold
        self._cache: torch.Tensor | None = None  # (layers, 2, clips, heads, capacity, width / heads)
        self.filled = 0
        self.waiting: dict[int, list[tuple[int, np.ndarray]]] = {}  # by clip: each token with its path

    def begin_pass(self) -> _Pass:
        self._keep_only(sorted(self.waiting))
        tokens, positions, mask = self._lay_out()
        cache = self._cache_of(mask.size(3))
        self.filled, self.waiting = mask.size(3), {}
        return _Pass(self, tokens, positions, mask, cache)

    def _keep_only(self, clips: list[int]) -> None:
        if clips == self.clips:
            return
        places = [self.clips.index(clip) for clip in clips]
        in_one_run = places[-1] - places[0] == len(places) - 1
        kept = slice(places[0], places[-1] + 1) if in_one_run else torch.tensor(places, device=self._engine.device)
        self.clips = clips
        self.audio = [cached.of(kept) for cached in self.audio]
        self.memories = {name: [cached.of(kept) for cached in layers] for name, layers in self.memories.items()}
        if self._cache is not None:
            self._cache = self._cache[:, :, kept]

    def _lay_out(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        most = max(map(len, self.waiting.values()))
        if most > _TOKEN_MULTIPLE:
            most += -most % _TOKEN_MULTIPLE
        inputs = np.zeros((2, len(self.clips), most), np.int64)
        mask = np.full((len(self.clips), 1, most, self.filled + most), -np.inf, np.float32)
        for row, clip in enumerate(self.clips):
            for column, (token, path) in enumerate(self.waiting[clip]):
                inputs[:, row, column] = token, len(path) - 1
                mask[row, 0, column, path] = 0
            mask[row, 0, len(self.waiting[clip]) :, 0] = 0  # padding must see something, to stay finite
        tokens, positions = torch.from_numpy(inputs).to(self._engine.device)
        return tokens, positions, torch.from_numpy(mask).to(self._engine.device, self._engine.arithmetic.key_type())

    def _cache_of(self, places: int) -> torch.Tensor:
        if self._cache is None or places > self._cache.size(4):
            sizes, capacity = self._engine.sizes, max(places, 2 * self.filled, _FIRST_CAPACITY)
            larger = self._engine.embedding.new_empty(
                (sizes.decoder_layers, 2, len(self.clips), sizes.heads, capacity, sizes.width // sizes.heads),
                dtype=self._engine.arithmetic.key_type(),
            )
            if self._cache is not None:
                larger[..., : self.filled, :] = self._cache[..., : self.filled, :]
            self._cache = larger
        return self._cache[..., :places, :]
