"""How far each stream is turned down before fusion."""

import torch
from torch import nn

_LEAST_RELIABILITY = 0.01  # two streams that are both near 0 count as equal
# At the start, a stream of reliability 0.5 keeps 0.9 of its strength, and one of 0.1 keeps 0.2.
_FIRST_SLOPE, _FIRST_OFFSET = 2.0, 3.0


def relative_gains(worth: torch.Tensor) -> torch.Tensor:
    """(batch, frames, 2), with 1 for the better stream of each frame, so one always stays."""
    floored = worth + _LEAST_RELIABILITY
    return floored / floored.amax(dim=2, keepdim=True)


class Worth(nn.Module):
    """What a stream is worth to the backbone, from 0 to 1. Only the recognition loss trains it.

    Reliability does not say that: sound in babble is damaged and still helps, where another sentence's misleads.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.full((2,), _FIRST_SLOPE))
        self.offset = nn.Linear(width, 2)
        nn.init.zeros_(self.offset.weight)
        nn.init.constant_(self.offset.bias, _FIRST_OFFSET)

    def forward(self, reliability: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        """(batch, frames, 2), from that and the estimator's states (batch, frames, width)."""
        return (self.slope * (reliability + _LEAST_RELIABILITY).log() + self.offset(states).float()).sigmoid()
