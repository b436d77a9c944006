"""AV-HuBERT's decoder: ESPnet's Transformer blocks between fairseq's embedding and output layer."""

import math
from typing import Any

import torch
from espnet2.asr.decoder.transformer_decoder import TransformerDecoder

FIRST_POSITION = 2  # fairseq counts from one past its padding id
NORM_EPSILON = 1e-5  # ESPnet's is 1e-12


class SinesThenCosines(torch.nn.Module):
    """Adds positions to (batch, tokens, width). ESPnet's would scale the input and interleave the two."""

    def forward(self, embedded: torch.Tensor) -> torch.Tensor:
        length, half, device = embedded.size(1), embedded.size(2) // 2, embedded.device
        frequencies = torch.exp(torch.arange(half, device=device) * (-math.log(10000) / (half - 1)))
        angles = torch.arange(FIRST_POSITION, FIRST_POSITION + length, device=device)[:, None] * frequencies
        return embedded + torch.cat([angles.sin(), angles.cos()], dim=1).to(embedded.dtype)


class AVHubertDecoder(TransformerDecoder):
    """Takes ``TransformerDecoder``'s arguments. The defaults are those of Base; the width is the encoder's.

    The output layer shares the embedding's matrix, so a state dict holds it under both names.
    """

    def __init__(
        self,
        vocab_size: int,
        encoder_output_size: int,
        linear_units: int = 3072,
        positional_dropout_rate: float = 0.1,
        **espnet_arguments: Any,
    ) -> None:
        width = encoder_output_size
        if width % 2 or width < 4:
            raise ValueError(f"the av_hubert decoder needs an even width of at least 4, not {width}")
        super().__init__(
            vocab_size, width, linear_units=linear_units, input_layer="embed", use_output_layer=True, **espnet_arguments
        )
        embedding = torch.nn.Embedding(vocab_size, width)
        torch.nn.init.normal_(embedding.weight, std=width**-0.5)  # so that the first logits are near 1 in size
        self.embed = torch.nn.Sequential(embedding, SinesThenCosines(), torch.nn.Dropout(positional_dropout_rate))
        self.output_layer = torch.nn.Linear(width, vocab_size, bias=False)
        self.output_layer.weight = embedding.weight
        for module in self.modules():
            if isinstance(module, torch.nn.LayerNorm):
                module.eps = NORM_EPSILON
