"""Whisper's audio encoder, for clips of any length up to 30 s."""

import torch
from torch import nn
from torch.nn import functional

from espnet_ext.nets.whisper.attention import Attention, Memory, feed_forward
from espnet_ext.nets.whisper.sizes import WhisperSizes

_LONGEST_TIMESCALE = 10_000


class EncoderBlock(nn.Module):
    def __init__(self, sizes: WhisperSizes) -> None:
        super().__init__()
        self.attn_ln, self.attn = nn.LayerNorm(sizes.width), Attention(sizes)
        self.mlp_ln, self.mlp = nn.LayerNorm(sizes.width), feed_forward(sizes)

    def forward(self, rows: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
        normed = self.attn_ln(rows)
        rows = rows + self.attn(normed, normed, mask)
        return rows + self.mlp(self.mlp_ln(rows))


class AudioEncoder(nn.Module):
    positional_embedding: torch.Tensor

    def __init__(self, sizes: WhisperSizes) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(sizes.mels, sizes.width, 3, padding=1)
        self.conv2 = nn.Conv1d(sizes.width, sizes.width, 3, stride=2, padding=1)
        self.register_buffer("positional_embedding", _sinusoids(sizes.audio_positions, sizes.width))
        self.blocks = nn.ModuleList(EncoderBlock(sizes) for _ in range(sizes.encoder_layers))
        self.ln_post = nn.LayerNorm(sizes.width)

    def forward(self, mels: torch.Tensor, frames: torch.Tensor, added: torch.Tensor | None = None) -> Memory:
        """(batch, frames, mels) -> (batch, half the frames rounded up, width)"""
        embedded = self.embed(mels, frames, added)
        rows, mask = embedded.values, embedded.attention_mask()
        for block in self.blocks:
            rows = block(rows, mask)
        return Memory(self.ln_post(rows), embedded.mask)

    def embed(self, mels: torch.Tensor, frames: torch.Tensor, added: torch.Tensor | None = None) -> Memory:
        """The first block's input. Each convolution finds zeros past a clip's end, as it would with the clip alone.

        ``added`` (batch, any places at 50 Hz, width) joins the convolutions' output, cut or padded to its length.
        """
        real = Memory.of(mels, frames)
        rows = functional.gelu(self.conv1(real.without_padding().mT)).mT
        rows = functional.gelu(self.conv2(Memory(rows, real.mask).without_padding().mT)).mT
        if added is not None:
            rows = rows + functional.pad(added, (0, 0, 0, rows.size(1) - added.size(1)))
        rows = (rows + self.positional_embedding[: rows.size(1)]).contiguous()
        # Attention is faster without a mask.
        return Memory(rows) if int(frames.min()) == mels.size(1) else Memory.of(rows, (frames + 1) // 2)


def _sinusoids(positions: int, width: int) -> torch.Tensor:
    rates = torch.logspace(0, -1, width // 2, base=_LONGEST_TIMESCALE, device="cpu")
    angles = torch.arange(positions, device="cpu")[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1)
