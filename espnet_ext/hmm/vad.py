"""Whether a clip has speech at all. A search cannot tell: a grammar gives one of its sentences for anything."""

import numpy as np
from scipy.fft import idct
from scipy.ndimage import uniform_filter1d, white_tophat

from espnet_ext.hmm.features import MEL_BANDS, RATE, Observations, Observed
from espnet_ext.hmm.model import Hmm, StreamModel

_WINDOW = 151  # steps over which evidence is gathered, so that long pauses do not dilute it
_FEWEST_STEPS = RATE // 2  # a shorter clip may be one steady vowel
_BANDS = 8
_SHORTEST_SYLLABLE, _LONGEST_SYLLABLE = 11, 61  # steps
_JITTER = (0.1, 0.5)  # in log energy: a hum has none, and that of clean speech is no noise
_LEAST_RISE = 0.92  # in jitters. Violet to brown noise gives 0.5 to 0.87, and GRID at an SNR of 0 dB over 1.1.
_DIRECTIONS = 3  # of the lips' features: those in which the states differ most, and sensor noise counts least
_LEAST_MOVEMENT = 0.1  # as a share of the states' variance. Talking gives about 1, and a resting mouth 0.03.


def syllabic_rise(audio: Observed) -> float:
    """How far the liveliest band rises and falls again within a syllable, against its jitter from step to step.

    That hardly depends on the level or the colour of a noise, and a fade or a change of level adds little.
    """
    bands = idct(audio.values, n=MEL_BANDS, norm="ortho").reshape(len(audio.values), _BANDS, -1).mean(axis=2)
    jitter = np.diff(bands, axis=0).std(axis=0).clip(*_JITTER)
    whole = slice(_SHORTEST_SYLLABLE // 2 + 1, -_SHORTEST_SYLLABLE // 2)  # at the ends, fewer steps are averaged
    rises = white_tophat(uniform_filter1d(bands, _SHORTEST_SYLLABLE, axis=0)[whole], (_LONGEST_SYLLABLE, 1)) / jitter
    return float(np.sqrt(uniform_filter1d(rises**2, _WINDOW, axis=0, mode="constant").max()))


def lip_movement(own: StreamModel, video: Observed) -> float:
    """The features' variance where it is greatest, as a share of that between the model's Gaussians."""
    deviations = np.sqrt(own.mixtures.variances.mean(axis=0))
    spreads, directions = np.linalg.eigh(np.atleast_2d(np.cov((own.mixtures.means / deviations).T)))
    moved = (own.project(video)[video.present] / deviations) @ directions[:, -_DIRECTIONS:]
    variances = uniform_filter1d(moved**2, _WINDOW, axis=0) - uniform_filter1d(moved, _WINDOW, axis=0) ** 2
    return float(variances.sum(axis=1).max() / spreads[-_DIRECTIONS:].sum())


def with_speech(model: Hmm, observations: Observations) -> Observations:
    """The model's streams, less sound that is only steady noise. Nothing is left if the lips rest as well."""
    kept = {stream: observed for stream, observed in observations.items() if stream in model.streams}
    if any(len(each.values) < _FEWEST_STEPS for each in kept.values()):
        return kept
    if "audio" in kept and syllabic_rise(kept["audio"]) >= _LEAST_RISE:
        return kept
    if "video" in kept and lip_movement(model.streams["video"], kept["video"]) >= _LEAST_MOVEMENT:
        return {"video": kept["video"]}
    return {}
