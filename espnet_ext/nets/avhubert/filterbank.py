"""AV-HuBERT's audio features: the numbers of python_speech_features' ``logfbank``, batched and on the device."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from espnet_ext.media.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from espnet_ext.nets.frontend import frame_mask

BANDS, WINDOW, HOP, FFT_SIZE = 26, 400, 160, 512
STACKED = SAMPLES_PER_FRAME // HOP
AUDIO_WIDTH = STACKED * BANDS
_PRE_EMPHASIS = 0.97
_INT16_SCALE = 32768


def _triangles() -> torch.Tensor:
    """(FFT bins, bands), equally spaced in mel, with their corners rounded down to whole bins."""
    mels = np.linspace(0, 2595 * np.log10(1 + SAMPLE_RATE / 2 / 700), BANDS + 2)
    corners = np.floor((FFT_SIZE + 1) * 700 * (10 ** (mels / 2595) - 1) / SAMPLE_RATE)
    bins = np.arange(FFT_SIZE // 2 + 1)
    bands = [np.interp(bins, corners[band : band + 3], (0, 1, 0)) for band in range(BANDS)]
    return torch.tensor(np.stack(bands, axis=1), dtype=torch.float32)


class Filterbank(nn.Module):
    triangles: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("triangles", _triangles() * _INT16_SCALE**2 / FFT_SIZE, persistent=False)

    def log_energies(self, samples: torch.Tensor, counts: torch.Tensor | None = None) -> torch.Tensor:
        """(batch, samples) in [-1, 1] -> (batch, windows, 26). ``counts`` are the lengths of padded rows."""
        # At the scale of 16-bit samples, powers overflow half precision.
        with torch.autocast(samples.device.type, enabled=False):
            samples = samples.float()
            emphasised = samples - _PRE_EMPHASIS * functional.pad(samples, (1, -1))
            if counts is not None:
                emphasised = emphasised * frame_mask(counts, samples.size(1))
            hops = max(0, math.ceil((samples.size(1) - WINDOW) / HOP))
            windows = functional.pad(emphasised, (0, hops * HOP + WINDOW - samples.size(1))).unfold(1, WINDOW, HOP)
            spectrum = torch.fft.rfft(windows, FFT_SIZE)
            energies = (spectrum.real.square() + spectrum.imag.square()) @ self.triangles
            return energies.masked_fill(energies == 0, np.finfo(float).eps).log()

    def forward(self, samples: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """(batch, 640 * frames) and lengths in video frames -> (batch, frames, 104), each frame normalised."""
        energies = functional.pad(self.log_energies(samples, lengths * SAMPLES_PER_FRAME), (0, 0, 0, 1))
        # A clip has one window fewer than its last stack needs; zeros take its place.
        energies = energies * frame_mask(STACKED * lengths - 1, energies.size(1))[..., None]
        return functional.layer_norm(energies.reshape(len(samples), -1, AUDIO_WIDTH), (AUDIO_WIDTH,))
