"""What the HMM observes, 100 times a second: cepstra of the sound, and the DCT of the lip crop."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.fft import dctn

from espnet_ext.config import Settings
from espnet_ext.lips.view import View
from espnet_ext.media.audio import is_silent
from espnet_ext.media.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME

Stream = Literal["audio", "video"]
STREAMS: tuple[Stream, Stream] = ("audio", "video")
STEPS_PER_FRAME = 4  # of the video
RATE = FPS * STEPS_PER_FRAME
_HOP, _WINDOW, _FFT = SAMPLES_PER_FRAME // STEPS_PER_FRAME, 400, 512
MEL_BANDS = 40
_PREEMPHASIS = 0.97
_SMALLEST_ENERGY = 1e-12


class FeatureSettings(Settings):
    cepstra: int = Field(default=24, ge=4, le=MEL_BANDS)
    # Bands further below the utterance's loudest are raised to this, so that digital silence looks like a quiet room.
    range_db: float = Field(default=80.0, gt=0)
    # The cepstral mean is that of this share of the steps, the loudest: noise fills the pauses and moves theirs.
    mean_share: float = Field(default=0.3, gt=0, le=1)
    view: View = View(crop=64, margin=0, scale=0.5, colour=False)
    dct_side: int = Field(default=10, ge=4)  # the lowest frequencies that are kept, down and across

    @model_validator(mode="after")
    def _fits_the_picture(self) -> Self:
        if self.dct_side > self.view.size:
            raise ValueError(f"dct_side must be at most the view's {self.view.size} pixels")
        return self


class Observed(NamedTuple):
    values: np.ndarray  # float32 (steps, coefficients), less their mean over the utterance
    present: np.ndarray  # bool (steps,)


Observations = dict[Stream, Observed]  # without a stream that is missing throughout


def cepstra(samples: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """(steps, cepstra), of 25 ms windows centred on each 10 ms."""
    from librosa.feature import melspectrogram, mfcc

    emphasised = np.append(samples[:1], samples[1:] - _PREEMPHASIS * samples[:-1])
    padded = np.pad(emphasised, (_FFT - _HOP) // 2, "reflect")
    bands = melspectrogram(
        y=padded, sr=SAMPLE_RATE, n_fft=_FFT, hop_length=_HOP, win_length=_WINDOW, center=False, n_mels=MEL_BANDS
    )
    floor = max(bands.max() * 10 ** (-settings.range_db / 10), _SMALLEST_ENERGY)
    return mfcc(S=np.log(bands + floor), n_mfcc=settings.cepstra).T


def lip_coefficients(frames: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """uint8 (frames, size, size, channels) -> (steps, coefficients), the lowest frequencies first."""
    side = settings.dct_side
    spectra = dctn(frames.astype(np.float32) / 255, axes=(1, 2), norm="ortho")[:, :side, :side]
    order = np.argsort(np.add.outer(np.arange(side), np.arange(side)).ravel(), kind="stable")
    by_frame = spectra.reshape(len(frames), side * side, -1)[:, order].reshape(len(frames), -1)
    places = ((np.arange(len(frames) * STEPS_PER_FRAME) + 0.5) / STEPS_PER_FRAME - 0.5).clip(0, len(frames) - 1)
    share = (places % 1)[:, None]
    return by_frame[np.floor(places).astype(int)] * (1 - share) + by_frame[np.ceil(places).astype(int)] * share


def _centred(values: np.ndarray, typical: np.ndarray, present: np.ndarray) -> Observed:
    return Observed(((values - values[typical].mean(axis=0)) * present[:, None]).astype(np.float32), present)


def observe(
    samples: np.ndarray | None, frames: np.ndarray | None, face_found: np.ndarray | None, settings: FeatureSettings
) -> Observations:
    """``samples`` has 640 for each of the ``frames``, which ``settings.view`` has been applied to."""
    found: Observations = {}
    if samples is not None and len(samples) >= SAMPLES_PER_FRAME and not is_silent(samples):
        values = cepstra(samples[: len(samples) // SAMPLES_PER_FRAME * SAMPLES_PER_FRAME], settings)
        loud = values[:, 0] >= np.quantile(values[:, 0], 1 - settings.mean_share)
        found["audio"] = _centred(values, loud, np.ones(len(values), bool))
    if frames is not None and face_found is not None and face_found.any():
        present = np.repeat(face_found, STEPS_PER_FRAME)
        found["video"] = _centred(lip_coefficients(frames, settings), present, present)
    return found


def step_count(observations: Observations) -> int:
    return max((len(each.values) for each in observations.values()), default=0)


def splice(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(steps, offsets * coefficients). The first and last steps stand in for those beyond them."""
    return values[(np.arange(len(values))[:, None] + offsets).clip(0, len(values) - 1)].reshape(len(values), -1)
