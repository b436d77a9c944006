"""From any number of channels to one, without losing the speech that one of them holds."""

import numpy as np
from scipy.fft import rfft

from espnet_ext.media.clock import FPS

SPEECH_BAND_HZ = (300, 3400)  # channels are compared only here, since hum and hiss can be alike where speech is not
OPPOSED = 0.6  # how far the correlation of two channels must go from 0 to change the sign of one
# A channel's power in its loudest tenth of frames, over that in its quietest tenth:
STEADY, VARYING = 1.7, 10.0  # hiss, buzz or timecode stays under the first, and speech passes the second
DROWNING = 0.1  # the share of the speech's power from which a steady channel is left out
FEWEST_FRAMES = 12


class Downmix:
    """The mean of the channels, unless that would cancel or drown the speech. Give it about a second at a time.

    What it learns of a channel holds until the sound shows otherwise, so a pause changes nothing.
    """

    def __init__(self, channel_names: tuple[str, ...], rate: int) -> None:
        self._frame = rate // FPS
        self._weights = np.ones(len(channel_names), np.float32)
        if len(channel_names) > 2 and "FC" in channel_names:  # surround sound has its speech in the centre
            self._weights[[name == "LFE" for name in channel_names]] = 0
            self._weights[channel_names.index("FC")] = self._weights.sum() - 1
        self._signs = np.ones(len(channel_names), np.float32)
        self._is_noise = np.zeros(len(channel_names), bool)

    def __call__(self, channels: np.ndarray) -> np.ndarray:
        """float32 (channels, samples) to (samples,)."""
        if len(channels) == 1:
            return channels[0]
        if channels.shape[1] >= self._frame > 0:
            self._examine(channels)
        weights = self._weights * ~self._is_noise
        return (channels * (weights * self._signs)[:, None]).sum(axis=0) / weights.sum()

    def _examine(self, channels: np.ndarray) -> None:
        frames = channels[:, : channels.shape[1] // self._frame * self._frame].reshape(len(channels), -1, self._frame)
        low, high = (hertz // FPS for hertz in SPEECH_BAND_HZ)
        spectra = rfft(frames * np.hanning(self._frame).astype(np.float32))[..., low:high].astype(np.complex128)
        powers = np.square(np.abs(spectra)).sum(axis=2)  # (channels, frames)
        totals = powers.sum(axis=1)
        if powers.shape[1] >= FEWEST_FRAMES:
            quiet, loud = np.percentile(powers, (10, 90), axis=1)
            steady, varying = loud < STEADY * quiet, (loud > VARYING * quiet) & (self._weights > 0)
            if varying.any():
                self._is_noise = steady & (self._is_noise | (totals > DROWNING * totals[varying].max()))
            else:
                self._is_noise &= steady
        leader = int((totals * self._weights * ~self._is_noise).argmax())
        shared = (spectra * spectra[leader].conj()).real.sum(axis=(1, 2))
        is_clear = 2 * np.abs(shared) > OPPOSED * (totals + totals[leader])
        self._signs = np.where(is_clear, np.sign(shared) * self._signs[leader], self._signs).astype(np.float32)
        self._signs *= self._signs[0]
