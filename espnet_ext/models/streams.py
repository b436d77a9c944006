"""The sound and the pictures of a clip, and batches of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from espnet_ext.augment.corruption import Corruption
from espnet_ext.lips.view import fill_gaps, mean_picture
from espnet_ext.media.clock import SAMPLES_PER_FRAME
from espnet_ext.nets.avhubert.encoder import AUDIO, VIDEO


def noisy_reliability(snr_db: float) -> float:
    """How far sound in noise counts as intact: the speech's share of the power."""
    return 1 / (1 + 10 ** (-snr_db / 10))


def true_reliability(corruptions: Iterable[Corruption], frames: int) -> np.ndarray:
    """float32 (frames, 2): what the estimator learns to say, and what the oracle is told."""
    reliability = np.ones((frames, 2), np.float32)
    for corruption in corruptions:
        is_audio = corruption.stream == "audio"
        left = noisy_reliability(corruption.amount) if corruption.adds_sound else 0.0
        reliability[corruption.start : corruption.end, AUDIO if is_audio else VIDEO] *= left
    return reliability


class Streams(NamedTuple):
    """One clip. A stream that is None is missing."""

    frames: np.ndarray | None = None  # uint8 (frames, height, width, channels), after the model's view
    samples: np.ndarray | None = None  # float32 (640 * frames,) in [-1, 1]
    face_found: np.ndarray | None = None  # bool (frames,); where it is false, video is missing
    reliability: np.ndarray | None = None  # (frames, 2), audio then video: 1 is intact, 0 is damaged


class Prepared(NamedTuple):
    """One clip as tensors, ready to be padded into a batch."""

    frames: torch.Tensor | None
    mean_picture: torch.Tensor | None
    samples: torch.Tensor
    present: torch.Tensor  # bool (frames, 2)
    reliability: torch.Tensor


def prepare(clip: Streams) -> Prepared:
    sound = np.zeros(0, np.float32) if clip.samples is None else clip.samples
    length = -(-len(sound) // SAMPLES_PER_FRAME) if clip.frames is None else len(clip.frames)
    present = np.zeros((length, 2), bool)
    present[:, AUDIO] = clip.samples is not None
    if clip.frames is not None:
        present[:, VIDEO] = True if clip.face_found is None else clip.face_found
    frames = mean = None
    if present[:, VIDEO].any() and clip.frames is not None:
        frames = torch.from_numpy(np.ascontiguousarray(fill_gaps(clip.frames, present[:, VIDEO])))
        mean = torch.from_numpy(mean_picture(clip.frames, present[:, VIDEO]))
    samples = np.zeros(length * SAMPLES_PER_FRAME, np.float32)  # the video sets the length, as in AV-HuBERT
    samples[: len(sound)] = sound[: len(samples)]
    reliability = present if clip.reliability is None else present * clip.reliability
    return Prepared(
        frames, mean, torch.from_numpy(samples), torch.from_numpy(present), torch.from_numpy(reliability).float()
    )


def pad_batch(clips: Sequence[Prepared]) -> dict[str, torch.Tensor]:
    """The model's arguments. ``speech`` is ESPnet's name for the input; here it is the sound."""
    batch = {
        "speech": pad_sequence([clip.samples for clip in clips], batch_first=True),
        "speech_lengths": torch.tensor([len(clip.present) for clip in clips]),  # in video frames
        "present": pad_sequence([clip.present for clip in clips], batch_first=True),
        "reliability": pad_sequence([clip.reliability for clip in clips], batch_first=True),
    }
    for row, clip in enumerate(clips):
        if clip.frames is None or clip.mean_picture is None:
            continue
        if "video" not in batch:
            batch["video"] = clip.frames.new_zeros(*batch["present"].shape[:2], *clip.frames.shape[1:])
            batch["mean_picture"] = clip.mean_picture.new_zeros(len(clips), *clip.mean_picture.shape)
        batch["video"][row, : len(clip.frames)] = clip.frames
        batch["mean_picture"][row] = clip.mean_picture
    return batch
