"""Levels of sound, and gain for the parts of it that are far quieter than the rest."""

import numpy as np
from scipy.ndimage import grey_closing, minimum_filter1d

from espnet_ext.media.clock import FPS, SAMPLES_PER_FRAME

PHRASE_FRAMES = 2 * FPS + 1  # a shorter dip in the level is a pause or a weak syllable, not another speaker


def frame_levels(samples: np.ndarray) -> np.ndarray:
    """The root mean square of each 1/25 s."""
    frames = np.pad(samples, (0, -len(samples) % SAMPLES_PER_FRAME)).reshape(-1, SAMPLES_PER_FRAME)
    return np.sqrt(np.square(frames).mean(axis=1))


def envelope(samples: np.ndarray) -> np.ndarray:
    """The level of the loud syllables around each frame. Unlike an average, it falls at once when a loud part ends."""
    return grey_closing(frame_levels(samples), PHRASE_FRAMES, mode="reflect")


def amplified(samples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """``gains`` has one for each frame. A change is made on its quiet side, so that a loud onset is never raised."""
    centres = (np.arange(len(gains)) + 0.5) * SAMPLES_PER_FRAME
    return samples * np.interp(np.arange(len(samples)), centres, minimum_filter1d(gains, 3)).astype(np.float32)
