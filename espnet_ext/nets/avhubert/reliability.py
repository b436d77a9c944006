"""How far each stream can be trusted, frame by frame."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from espnet_ext.media.clock import FPS
from espnet_ext.nets.avhubert.agreement import WORD_MEASURES
from espnet_ext.nets.avhubert.filterbank import AUDIO_WIDTH
from espnet_ext.nets.frontend import frame_mask

Cue = Literal["fine_cuts", "words"]
CHANGE_MEASURES = 3
# In grey levels: keeps the noise of a pixel that never moves from counting as change.
_LEAST_CHANGE = 0.2
_STRONGEST_CUT = 3.0
_MOST_STIR_OF_SPEECH = 0.8  # 98 % of GRID's clips stay below this throughout
# Each frame is also shown the strongest cut within this many frames before it, and after it.
_CUT_REACH = 3 * FPS
# An LSTM that starts out remembering learns sooner to carry a cut across a span.
_FORGET_BIAS = 3.0


def picture_changes(clips: torch.Tensor, shown: torch.Tensor) -> torch.Tensor:
    """How each picture differs from the last: (batch, frames, height, width, channels) in 0-255 -> (batch, frames, 3).

    The first measure is the mean change. The second marks cuts, which a frontend that is trained to read lips
    learns to overlook. Speech moves some edges for several frames, and a cut moves all of them once: so it is the
    change that neither neighbouring step has, where that is on average more than each pixel's usual change. The third
    marks them too, and weighs most the pixels that usually keep still, which shows a cut between very like poses.
    """
    grey = clips.float().mean(dim=4)
    edges = (grey - functional.avg_pool2d(grey, 3, 1, 1, count_include_pad=False)).flatten(2)
    steps = (shown & functional.pad(shown, (1, -1)))[..., None]
    change = torch.diff(edges, dim=1, prepend=edges[:, :1]).abs() * steps
    around = functional.pad(change, (0, 0, 1, 1))
    sudden = (change - torch.maximum(around[:, 2:], around[:, :-2])).relu()
    usual = change.sum(dim=1, keepdim=True) / steps.sum(dim=1, keepdim=True).clamp(min=1)
    cuts = (3 * ((sudden / (usual + _LEAST_CHANGE)).mean(dim=2) - 1)).clamp(0, _STRONGEST_CUT)
    stillness = 1 / (usual + _LEAST_CHANGE / 2)
    stirred = ((sudden * stillness).clamp(max=4) * stillness**2).sum(dim=2) / (stillness**2).sum(dim=2)
    fine_cuts = (10 * (stirred - _MOST_STIR_OF_SPEECH)).clamp(0, _STRONGEST_CUT)
    return torch.stack([change.mean(dim=2).log1p(), cuts, fine_cuts], dim=2)


def _with_nearby_cuts(changes: torch.Tensor) -> torch.Tensor:
    strongest = functional.max_pool1d(functional.pad(changes[..., 1], (_CUT_REACH, _CUT_REACH)), _CUT_REACH, stride=1)
    frames = changes.size(1)
    return torch.cat([changes, strongest[:, 1 : frames + 1, None], strongest[:, -frames:, None]], dim=2)


class _BothWays(nn.Module):
    """A bidirectional LSTM that never reads padding. Packed sequences would do so too, at many times the cost."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.onwards, self.backwards = (nn.LSTM(inputs, width, batch_first=True) for _ in range(2))
        for lstm in (self.onwards, self.backwards):
            nn.init.constant_(lstm.get_parameter("bias_hh_l0")[width : 2 * width], _FORGET_BIAS)

    def forward(self, frames: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        places = torch.arange(frames.size(1), device=frames.device)
        mirror = torch.where(frame_mask(lengths, len(places)), lengths[:, None] - 1 - places, places)[..., None]
        backwards = self.backwards(frames.take_along_dim(mirror, dim=1))[0].take_along_dim(mirror, dim=1)
        return torch.cat([self.onwards(frames)[0], backwards], dim=2)


class Estimate(NamedTuple):
    logits: torch.Tensor  # of each stream's reliability: (batch, frames, 2)
    states: torch.Tensor  # what those were read from: (batch, frames, 2 * width)


class ReliabilityEstimator(nn.Module):
    """Reads each stream, and how the backbone's encodings of the one and of the other differ.

    Noise and blur show in a stream itself. Speech from another utterance does not: it shows in the streams'
    disagreement, and the cuts at its ends show which is at fault. Recurrent layers carry that across the span.
    """

    def __init__(self, video_width: int, encoder_width: int, width: int, cues: Collection[Cue]) -> None:
        super().__init__()
        self.read_changes = [0, 2 if "fine_cuts" in cues else 1]
        half = -(-width // 2)
        self.audio = nn.Linear(AUDIO_WIDTH, half)
        self.video = nn.Linear(video_width, half)
        self.disagreement = nn.Linear(encoder_width, width)
        inputs = 2 * half + width + 7  # change, cut, two nearby cuts, the encodings' cosine, two for presence
        inputs += WORD_MEASURES if "words" in cues else 0
        self.layers = nn.ModuleList([_BothWays(inputs, width), _BothWays(2 * width, width)])
        self.output = nn.Linear(2 * width, 2)

    def forward(
        self,
        filterbanks: torch.Tensor,
        video: torch.Tensor,
        changes: torch.Tensor,
        heard: torch.Tensor,
        seen: torch.Tensor,
        present: torch.Tensor,
        lengths: torch.Tensor,
        words: torch.Tensor | None = None,
    ) -> Estimate:
        """``heard`` and ``seen`` are the encodings of audio alone and of video alone."""
        has_audio, has_video = present.split(1, dim=2)
        with torch.autocast(present.device.type, enabled=False):
            video, heard, seen = (functional.layer_norm(each.float(), each.shape[2:]) for each in (video, heard, seen))
            distance = 1 - (heard * seen).mean(dim=2, keepdim=True)
            disagreement = torch.cat([self.disagreement((heard - seen).abs()).tanh(), distance], dim=2)
            evidence = [
                self.audio(filterbanks).tanh() * has_audio,
                torch.cat([self.video(video).tanh(), _with_nearby_cuts(changes[..., self.read_changes])], dim=2)
                * has_video,
                disagreement * (has_audio & has_video),
                present,
                *([] if words is None else [words]),
            ]
            states = torch.cat(evidence, dim=2)
            for layer in self.layers:
                states = layer(states, lengths)
            return Estimate(self.output(states), states)
