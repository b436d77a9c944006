"""ESPnet's Transformer decoder and LM, run one token at a time.

ESPnet projects the keys and values of the whole prefix again at each step, and those of the encoder's output once
for each hypothesis. Here each is projected once, and is shared by the hypotheses that can see it.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
from espnet2.lm.transformer_lm import TransformerLM
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from espnet_ext.inference.search.beam import Beam
from espnet_ext.inference.search.linear import Precision, prepare
from espnet_ext.nets.frontend import frame_mask


def _attend(beam: Beam, queries: torch.Tensor, seen: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """``queries`` is (N, width), and ``seen`` is (B, places, 2, heads, width / heads): keys, then values."""
    keys, values = seen.permute(2, 0, 3, 1, 4)
    by_head = beam.to_grid(queries).unflatten(2, seen.shape[3:]).transpose(1, 2)
    attended = functional.scaled_dot_product_attention(by_head, keys, values, mask)
    return beam.to_rows(attended.transpose(1, 2)).flatten(1)


class _Layer:
    """The prepared weights of a pre-norm layer. Only a decoder's has attention to the source."""

    def __init__(self, layer: Any, precision: Precision) -> None:
        own, source, feed_forward = layer.self_attn, getattr(layer, "src_attn", None), layer.feed_forward
        self.own_norm, self.own_heads = layer.norm1, (own.h, own.d_k)
        self.own_in = prepare(own.linear_q, own.linear_k, own.linear_v, precision=precision)
        self.own_out = prepare(own.linear_out, precision=precision)
        if source is not None:
            self.source_norm, self.source_heads = layer.norm2, (source.h, source.d_k)
            self.source_query = prepare(source.linear_q, precision=precision)
            self.source_seen = prepare(source.linear_k, source.linear_v, precision=precision)
            self.source_out = prepare(source.linear_out, precision=precision)
        self.last_norm = layer.norm2 if source is None else layer.norm3
        self.widen = prepare(feed_forward.w_1, precision=precision)
        self.activation = feed_forward.activation
        self.narrow = prepare(feed_forward.w_2, precision=precision)


class PreparedTransformer:
    """Weights that serve every search. ``start`` gives the scorer of one batch."""

    def __init__(
        self,
        embed: Callable[[Beam], torch.Tensor],
        layers: Sequence[Any],
        norm: torch.nn.Module,
        output: torch.nn.Linear,
        is_lm: bool,
        precision: Precision,
    ) -> None:
        self.embed = embed
        self.layers = [_Layer(layer, precision) for layer in layers]
        self.norm = norm
        self.output = prepare(output, precision=precision)
        self.is_lm = is_lm

    @classmethod
    def of(cls, network: Any, precision: Precision) -> Self | None:
        """None for a network that may compute something else than this does."""
        if type(network) is TransformerLM:
            stack = network.encoder
            return cls(_lm_embedding(network), stack.encoders, stack.after_norm, network.decoder, True, precision)
        if _is_plain_decoder(network):

            def embed(beam: Beam) -> torch.Tensor:
                return network.embed(beam.send(beam.prefixes))[:, -1]

            return cls(embed, network.decoders, network.after_norm, network.output_layer, False, precision)
        return None

    def start(self, encoded: Sequence[torch.Tensor]) -> "_CachingScorer":
        return _CachingScorer(self, encoded)


def _lm_embedding(lm: TransformerLM) -> Callable[[Beam], torch.Tensor]:
    projection, positions = lm.encoder.embed[:-1], lm.encoder.embed[-1]
    scale = getattr(positions, "xscale", 1.0)  # an LM without positions has neither

    def embed(beam: Beam) -> torch.Tensor:
        projected = projection(lm.embed(beam.send(beam.prefixes[:, -1])))
        return projected * scale + positions(projected.new_zeros(1, beam.prefixes.shape[1], projected.size(1)))[:, -1]

    return embed


def _is_plain_decoder(decoder: Any) -> bool:
    """A subclass may bring its own embedding and output weights, and nothing else."""
    return (
        isinstance(decoder, TransformerDecoder)
        and all(getattr(type(decoder), name) is getattr(TransformerDecoder, name) for name in _STEP_METHODS)
        and decoder.normalize_before
        and type(decoder.output_layer) is torch.nn.Linear
        and all(_is_plain_layer(layer) for layer in decoder.decoders)
    )


_STEP_METHODS = ("batch_score", "forward_one_step")
_LAYER_CLASSES = {"DecoderLayer", "MultiHeadedAttention", "PositionwiseFeedForward", "LayerNorm"}


def _is_plain_layer(layer: Any) -> bool:
    kinds = {type(part) for part in layer.modules()} - {torch.nn.Linear}
    foreign = {kind for kind in kinds if not kind.__module__.startswith("torch.nn.modules.")}
    return (
        all(kind.__module__.startswith("espnet2.") and kind.__name__ in _LAYER_CLASSES for kind in foreign)
        and not layer.concat_after
        and all(isinstance(each.q_norm, torch.nn.Identity) for each in (layer.self_attn, layer.src_attn))
    )


class _CachingScorer:
    def __init__(self, network: PreparedTransformer, encoded: Sequence[torch.Tensor]) -> None:
        self.network = network
        # For each layer, the keys and values at the nodes of the prefix trees, and at the frames.
        self.trees = [encoded[0].new_zeros(len(encoded), 0, 2, *layer.own_heads) for layer in network.layers]
        self.sources: list[torch.Tensor] = []
        if not network.is_lm:
            padded = pad_sequence(list(encoded), batch_first=True)
            self.sources = [
                layer.source_seen(padded.flatten(0, 1)).view(*padded.shape[:2], 2, *layer.source_heads)
                for layer in network.layers
            ]
            lengths = torch.tensor([len(frames) for frames in encoded], device=padded.device)
            self.source_mask = frame_mask(lengths, padded.size(1))[:, None, None]

    def _make_room(self, beam: Beam, places: int) -> None:
        for number, tree in enumerate(self.trees):
            tree = beam.keep_survivors(tree)
            if tree.size(1) < places:
                tree = functional.pad(tree, (0, 0, 0, 0, 0, 0, 0, places + places // 2 - tree.size(1)))
            self.trees[number] = tree
        for number, source in enumerate(self.sources):
            self.sources[number] = beam.keep_survivors(source)
        if self.sources:
            self.source_mask = beam.keep_survivors(self.source_mask)

    def _ancestors(self, beam: Beam, places: int) -> torch.Tensor:
        """(B, 1, K, places): 0 at the nodes of each hypothesis's own prefix, and minus infinity elsewhere."""
        mask = np.full((len(beam.nodes), places), -np.inf, np.float32)
        # ESPnet's LM takes token 0, the blank, for padding.
        np.put_along_axis(mask, beam.nodes, np.where(beam.prefixes, 0, -np.inf) if self.network.is_lm else 0, axis=1)
        return beam.to_grid(beam.send(mask))[:, None]

    def __call__(self, beam: Beam) -> torch.Tensor:
        places = int(beam.nodes.max()) + 1
        self._make_room(beam, places)
        ancestors = self._ancestors(beam, places)
        newest = beam.send(beam.utterances * self.trees[0].size(1) + beam.nodes[:, -1])
        hidden = self.network.embed(beam)
        width = hidden.size(1)
        for number, (layer, tree) in enumerate(zip(self.network.layers, self.trees, strict=True)):
            projected = layer.own_in(layer.own_norm(hidden))
            tree.view(-1, 2 * width).index_copy_(0, newest, projected[:, width:])
            hidden = layer.own_out(_attend(beam, projected[:, :width], tree[:, :places], ancestors)).add_(hidden)
            if self.sources:
                queries = layer.source_query(layer.source_norm(hidden))
                hidden = layer.source_out(_attend(beam, queries, self.sources[number], self.source_mask)).add_(hidden)
            hidden = layer.narrow(layer.activation(layer.widen(layer.last_norm(hidden)))).add_(hidden)
        return self.network.output(self.network.norm(hidden)).log_softmax(dim=1)
