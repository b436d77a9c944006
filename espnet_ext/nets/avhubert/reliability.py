"""How far each stream can be trusted, frame by frame."""

import torch
from torch import nn
from torch.nn import functional

from espnet_ext.nets.avhubert.filterbank import AUDIO_WIDTH
from espnet_ext.nets.frontend import frame_mask

CHANGE_MEASURES = 3
# In grey levels: keeps the noise of a pixel that never moves from counting as change.
_LEAST_CHANGE = 0.5
# An LSTM that starts out remembering learns sooner to carry a cut across a span.
_FORGET_BIAS = 3.0


def picture_changes(clips: torch.Tensor, shown: torch.Tensor) -> torch.Tensor:
    """How each picture differs from the last: (batch, frames, ...) in 0-255 -> (batch, frames, 3).

    The measures are the mean change, the part of it that neither neighbouring step has, and that part against each
    pixel's usual change. Speech moves some pixels for several frames; a cut moves all, once. A frontend that is
    trained to read lips learns to overlook just that.
    """
    pixels = clips.flatten(2).float()
    steps = (shown & functional.pad(shown, (1, -1)))[..., None]
    change = torch.diff(pixels, dim=1, prepend=pixels[:, :1]).abs() * steps
    around = functional.pad(change, (0, 0, 1, 1))
    sudden = (change - torch.maximum(around[:, 2:], around[:, :-2])).relu()
    usual = (change.square().sum(dim=1, keepdim=True) / steps.sum(dim=1, keepdim=True).clamp(min=1)).sqrt()
    measures = change.mean(dim=2), sudden.mean(dim=2), 4 * (sudden / (usual + _LEAST_CHANGE)).mean(dim=2)
    return torch.stack(measures, dim=2).log1p()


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


class ReliabilityEstimator(nn.Module):
    """Reads each stream, and how the backbone's encodings of the one and of the other differ.

    Noise and blur show in a stream itself. Speech from another utterance does not: it shows in the streams'
    disagreement, and the cuts at its ends show which is at fault. Recurrent layers carry that across the span.
    """

    def __init__(self, video_width: int, encoder_width: int, width: int) -> None:
        super().__init__()
        half = -(-width // 2)
        self.audio = nn.Linear(AUDIO_WIDTH, half)
        self.video = nn.Linear(video_width, half)
        self.disagreement = nn.Linear(encoder_width, width)
        inputs = 2 * half + width + CHANGE_MEASURES + 3  # with the encodings' cosine, and which streams are there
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
    ) -> torch.Tensor:
        """Logits (batch, frames, 2). ``heard`` and ``seen`` are the encodings of audio alone and of video alone."""
        has_audio, has_video = present.split(1, dim=2)
        with torch.autocast(present.device.type, enabled=False):
            video, heard, seen = (functional.layer_norm(each.float(), each.shape[2:]) for each in (video, heard, seen))
            distance = 1 - (heard * seen).mean(dim=2, keepdim=True)
            disagreement = torch.cat([self.disagreement((heard - seen).abs()).tanh(), distance], dim=2)
            evidence = [
                self.audio(filterbanks).tanh() * has_audio,
                torch.cat([self.video(video).tanh(), changes], dim=2) * has_video,
                disagreement * (has_audio & has_video),
                present,
            ]
            states = torch.cat(evidence, dim=2)
            for layer in self.layers:
                states = layer(states, lengths)
            return self.output(states)
