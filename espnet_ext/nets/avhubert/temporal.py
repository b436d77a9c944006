"""Convolutions over time within one stream. The released models have none: they stand in for pre-training."""

import torch
from torch import nn
from torch.nn import functional

from espnet_ext.nets.avhubert.filterbank import AUDIO_WIDTH

_KERNEL = 5


class TemporalBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, width, _KERNEL, padding="same")
        self.norm = nn.LayerNorm(width)

    def forward(self, features: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        """(batch, frames, width), zero where ``present`` (batch, frames) is false, as is the result."""
        change = functional.gelu(self.convolution(features.transpose(1, 2)).transpose(1, 2).contiguous())
        return self.norm(features + change) * present[..., None]


class AudioContext(nn.Module):
    """Gives the filterbanks a frontend like the video's."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        # Most of a frame is the voice's average spectrum, beside which the differences between sounds are small.
        self.norm = nn.BatchNorm1d(AUDIO_WIDTH)
        self.projection = nn.Sequential(nn.Linear(AUDIO_WIDTH, width), nn.GELU(), nn.LayerNorm(width))
        self.blocks = nn.ModuleList(TemporalBlock(width) for _ in range(blocks))

    def forward(self, filterbanks: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        normalised = torch.zeros_like(filterbanks)
        normalised[present] = self.norm(filterbanks[present])
        features = self.projection(normalised) * present[..., None]
        for block in self.blocks:
            features = block(features, present)
        return features
