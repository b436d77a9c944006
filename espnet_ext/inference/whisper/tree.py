"""The decoder, run over a growing tree of tokens for each clip.

Every token has one place in its clip's cache of keys and values, and sees the places of its ancestors. So the
hypotheses of a beam, and the candidates of a scoring, share what they have in common, and nothing is ever reordered.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from espnet_ext.inference.whisper.engine import CrossKV, Engine

_FIRST_CAPACITY = 128
# Large passes are rounded up to a multiple of this many tokens: oneDNN keeps a kernel for each shape that it meets.
_TOKEN_MULTIPLE = 16
# Not cuDNN's attention, which builds a plan for each new length, and so at every step.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_ROOT = np.empty(0, np.int64)


class Node(NamedTuple):
    clip: int
    path: np.ndarray  # the places of its ancestors in the cache, then its own


class Tree:
    """``add`` tokens, then ``run`` them all in one pass. A clip that got none for a pass is finished and let go."""

    def __init__(self, engine: Engine, kv: CrossKV) -> None:
        self._engine, self._clip_of_row = engine, kv.clips
        self._audio, self._memories = kv.audio, kv.memories
        self._clips = list(range(len(kv.audio[0].keys)))  # those that the tensors above and the cache hold
        self._cache: torch.Tensor | None = None  # (layers, 2, clips, heads, capacity, width / heads)
        self._filled = 0
        self._waiting: dict[int, list[tuple[int, np.ndarray]]] = {}  # by clip: each token with its path

    def add(self, row: int, tokens: Sequence[int], after: Node | None = None) -> list[Node]:
        """A chain of tokens for a row of ``kv``, from the start or after a node of any pass."""
        clip, path = self._clip_of_row[row], _ROOT if after is None else after.path
        if len(path) + len(tokens) > self._engine.sizes.text_positions:
            raise ValueError(f"Whisper's decoder takes at most {self._engine.sizes.text_positions} tokens in a row.")
        waiting = self._waiting.setdefault(clip, [])
        first = self._filled + len(waiting)
        whole = np.concatenate([path, np.arange(first, first + len(tokens))])
        nodes = [Node(clip, whole[: len(path) + count + 1]) for count in range(len(tokens))]
        waiting += [(token, node.path) for token, node in zip(tokens, nodes, strict=True)]
        return nodes

    @torch.no_grad()
    @sdpa_kernel(_ATTENTION_KERNELS)
    def run(
        self, wanted: Sequence[Node], watch: Callable[[int, torch.Tensor, torch.Tensor], None] | None = None
    ) -> torch.Tensor:
        """The decoder's output, (wanted, width), at nodes added since the last pass.

        ``watch`` is given each layer's number, and the queries and keys of its attention to the audio.
        """
        engine = self._engine
        self._keep_only(sorted(self._waiting))
        tokens, positions, mask = self._lay_out()
        cache = self._cache_of(mask.size(3))
        rows = engine.embedding[tokens] + engine.positions[positions]
        for number, (layer, audio) in enumerate(zip(engine.layers, self._audio, strict=True)):
            for name, gated in layer.gated.items():
                if name in self._memories:
                    rows = gated(rows, self._memories[name][number])
            rows += layer.own(rows, mask, cache[number])
            queries = layer.audio.queries(rows)
            if watch:
                watch(number, queries, audio.keys)
            rows += layer.audio(queries, audio)
            rows += layer.feed_forward(rows)
        first = {clip: place * tokens.size(1) - self._filled for place, clip in enumerate(self._clips)}
        chosen = torch.tensor([first[node.clip] + int(node.path[-1]) for node in wanted], device=engine.device)
        self._filled, self._waiting = mask.size(3), {}
        return engine.last_norm(rows.flatten(0, 1)[chosen])

    def _keep_only(self, clips: list[int]) -> None:
        if clips == self._clips:
            return
        places = [self._clips.index(clip) for clip in clips]
        in_one_run = places[-1] - places[0] == len(places) - 1
        kept = slice(places[0], places[-1] + 1) if in_one_run else torch.tensor(places, device=self._engine.device)
        self._clips = clips
        self._audio = [cached.of(kept) for cached in self._audio]
        self._memories = {name: [cached.of(kept) for cached in layers] for name, layers in self._memories.items()}
        if self._cache is not None:
            self._cache = self._cache[:, :, kept]

    def _lay_out(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The waiting tokens and their positions, (clips, tokens), and what each sees, (clips, 1, tokens, places)."""
        most = max(map(len, self._waiting.values()))
        if most > _TOKEN_MULTIPLE:
            most += -most % _TOKEN_MULTIPLE
        inputs = np.zeros((2, len(self._clips), most), np.int64)
        mask = np.zeros((len(self._clips), 1, most, self._filled + most), bool)
        for row, clip in enumerate(self._clips):
            for column, (token, path) in enumerate(self._waiting[clip]):
                inputs[:, row, column] = token, len(path) - 1
                mask[row, 0, column, path] = True
            mask[row, 0, len(self._waiting[clip]) :, 0] = True  # padding must see something, to stay finite
        tokens, positions = torch.from_numpy(inputs).to(self._engine.device)
        return tokens, positions, torch.from_numpy(mask).to(self._engine.device)

    def _cache_of(self, places: int) -> torch.Tensor:
        if self._cache is None or places > self._cache.size(4):
            sizes, capacity = self._engine.sizes, max(places, 2 * self._filled, _FIRST_CAPACITY)
            larger = self._engine.embedding.new_empty(
                (sizes.decoder_layers, 2, len(self._clips), sizes.heads, capacity, sizes.width // sizes.heads),
                dtype=self._engine.arithmetic.key_type(),
            )
            if self._cache is not None:
                larger[..., : self._filled, :] = self._cache[..., : self._filled, :]
            self._cache = larger
        return self._cache[..., :places, :]
