"""AV-HuBERT's encoder: the fusion of two streams, a position convolution, and pre-norm Transformer layers."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

import torch
from espnet2.asr.encoder.abs_encoder import AbsEncoder
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import nn
from torch.nn import functional

from espnet_ext.config import Settings
from espnet_ext.errors import UserError
from espnet_ext.nets.avhubert.filterbank import AUDIO_WIDTH
from espnet_ext.nets.avhubert.sizes import parse_size
from espnet_ext.nets.avhubert.temporal import AudioContext
from espnet_ext.nets.frontend import frame_mask

AUDIO, VIDEO = 0, 1  # the order of the streams in every tensor that has an entry for each


class EncoderShape(Settings):
    """The defaults are Base, as it is fine-tuned."""

    output_size: PositiveInt = 768
    num_blocks: PositiveInt = 12
    linear_units: PositiveInt = 3072
    attention_heads: PositiveInt = 12
    position_kernel: PositiveInt = 128
    position_groups: PositiveInt = 16
    audio_blocks: NonNegativeInt = 0  # residual convolutions over time, before the audio's projection
    input_dropout_rate: float = Field(0.0, ge=0, lt=1)
    dropout_rate: float = Field(0.0, ge=0, lt=1)
    attention_dropout_rate: float = Field(0.0, ge=0, lt=1)
    activation_dropout_rate: float = Field(0.1, ge=0, lt=1)
    layer_drop_rate: float = Field(0.1, ge=0, lt=1)

    @model_validator(mode="after")
    def _divisible(self) -> Self:
        if self.output_size % self.attention_heads or self.output_size % self.position_groups:
            raise ValueError("output_size must be a multiple of attention_heads and of position_groups")
        return self


SIZES: dict[str, dict[str, Any]] = {
    "base": {},
    "large": {"output_size": 1024, "num_blocks": 24, "linear_units": 4096, "attention_heads": 16},
    "small": {
        "output_size": 128,
        "num_blocks": 3,
        "linear_units": 256,
        "attention_heads": 4,
        "position_kernel": 16,
        "position_groups": 4,
        "audio_blocks": 2,
        "activation_dropout_rate": 0.0,
        "layer_drop_rate": 0.0,
    },
}


class Attachment(NamedTuple):
    """What a prompt gives to one layer."""

    added: torch.Tensor | None = None  # (batch, frames, width), added to the layer's input
    prepended: torch.Tensor | None = None  # (batch, length, width), in front of it for this layer alone
    keys_values: tuple[torch.Tensor, torch.Tensor] | None = None  # the same shape, in front of those alone


Prompt = Callable[[int, torch.Tensor], Attachment]  # from a layer's index and its input


class _Position(nn.Module):
    """A grouped convolution with weight normalisation: one gain for each place in the kernel."""

    def __init__(self, width: int, kernel: int, groups: int) -> None:
        super().__init__()
        self.groups = groups
        self.weight_v = nn.Parameter(torch.randn(width, width // groups, kernel) * math.sqrt(4 / (kernel * width)))
        self.weight_g = nn.Parameter(self.weight_v.detach().norm(dim=(0, 1), keepdim=True))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        weight = self.weight_v * (self.weight_g / self.weight_v.square().sum(dim=(0, 1), keepdim=True).sqrt())
        mixed = functional.conv1d(
            frames.transpose(1, 2), weight, self.bias, padding=weight.size(2) // 2, groups=self.groups
        )
        return functional.gelu(mixed.transpose(1, 2)[:, : frames.size(1)])


class _Attention(nn.Module):
    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.heads = shape.attention_heads
        self.dropout_rate = shape.attention_dropout_rate
        width = shape.output_size
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))

    def forward(
        self, frames: torch.Tensor, inside: torch.Tensor, prefixes: tuple[torch.Tensor, torch.Tensor] | None
    ) -> torch.Tensor:
        keys = values = frames
        if prefixes:
            keys, values = (torch.cat([prefix, frames], dim=1) for prefix in prefixes)
            inside = functional.pad(inside, (prefixes[0].size(1), 0), value=True)
        queries, keys, values = (
            each.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for each in (self.q_proj(frames), self.k_proj(keys), self.v_proj(values))
        )
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, inside[:, None, None], self.dropout_rate if self.training else 0.0
        )
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class EncoderLayer(nn.Module):
    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.self_attn_layer_norm = nn.LayerNorm(shape.output_size)
        self.self_attn = _Attention(shape)
        self.final_layer_norm = nn.LayerNorm(shape.output_size)
        self.fc1 = nn.Linear(shape.output_size, shape.linear_units)
        self.fc2 = nn.Linear(shape.linear_units, shape.output_size)
        self.dropout = nn.Dropout(shape.dropout_rate)
        self.activation_dropout = nn.Dropout(shape.activation_dropout_rate)

    def forward(self, frames: torch.Tensor, inside: torch.Tensor, attachment: Attachment) -> torch.Tensor:
        if attachment.added is not None:
            frames = frames + attachment.added
        prefixes = attachment.keys_values
        if attachment.prepended is not None:
            # Their own outputs would be thrown away, so prepended vectors matter only as keys and values.
            normalised = self.self_attn_layer_norm(attachment.prepended)
            prefixes = normalised, normalised
        frames = frames + self.dropout(self.self_attn(self.self_attn_layer_norm(frames), inside, prefixes))
        hidden = self.activation_dropout(functional.gelu(self.fc1(self.final_layer_norm(frames))))
        return frames + self.dropout(self.fc2(hidden))


class AVHubertEncoder(AbsEncoder):
    """``input_size`` is the width of the visual frontend. ``changes`` are fields of ``EncoderShape``."""

    def __init__(self, input_size: int, size: Literal["base", "large", "small"] = "base", **changes: Any) -> None:
        super().__init__()
        self.shape = shape = parse_size(EncoderShape, SIZES, size, changes, "encoder_conf")
        width = shape.output_size
        self.audio_context = AudioContext(input_size, shape.audio_blocks) if shape.audio_blocks else None
        self.audio_projection = nn.Linear(input_size if shape.audio_blocks else AUDIO_WIDTH, width)
        self.video_projection = nn.Linear(input_size, width)
        self.fusion_norm = nn.LayerNorm(2 * width)
        self.fusion_projection = nn.Linear(2 * width, width)
        self.input_dropout = nn.Dropout(shape.input_dropout_rate)
        self.position = _Position(width, shape.position_kernel, shape.position_groups)
        self.dropout = nn.Dropout(shape.dropout_rate)
        self.layers = nn.ModuleList(EncoderLayer(shape) for _ in range(shape.num_blocks))
        self.final_norm = nn.LayerNorm(width)

    def output_size(self) -> int:
        return self.shape.output_size

    def fuse(self, audio: torch.Tensor, video: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        """(batch, frames, width) from both streams' features. ``present`` (batch, frames, 2) may hold gains."""
        streams = torch.stack([self.audio_projection(audio), self.video_projection(video)], dim=2)
        joined = (streams * present[..., None]).flatten(2)
        return self.input_dropout(self.fusion_projection(self.fusion_norm(joined)))

    def forward(
        self, fused: torch.Tensor, lengths: torch.Tensor, prompt: Prompt | None = None, layer: int | None = None
    ) -> tuple[torch.Tensor, torch.Tensor, None]:
        """With ``layer``, that layer's output, before the last norm; 0 is the input of the first."""
        if layer is not None and layer not in range(len(self.layers) + 1):
            raise UserError(f"There is no layer {layer}. Give 1 to {len(self.layers)}, or 0 for the first one's input.")
        inside = frame_mask(lengths, fused.size(1))
        frames = fused * inside[..., None]
        frames = self.dropout(frames + self.position(frames))
        for index, block in enumerate(self.layers[:layer]):
            if not (self.training and torch.rand(()) < self.shape.layer_drop_rate):
                frames = block(frames, inside, prompt(index, frames) if prompt else Attachment())
        return self.final_norm(frames) if layer is None else frames, lengths, None
