"""The encoder of a lip reader or of AV-HuBERT, as the source of Whisper's video features."""

from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from espnet_ext.lips.clip import Lips
from espnet_ext.lips.view import View
from espnet_ext.models.av_recogniser import AVRecogniser
from espnet_ext.models.lip_reader import LipReader
from espnet_ext.models.streams import Streams, pad_batch, prepare
from espnet_ext.nets.augmentation import Augmentation, draw_jittered_frames
from espnet_ext.nets.avhubert.encoder import VIDEO

NO_AUGMENTATION = Augmentation.model_validate({})


class VideoEncoder(nn.Module):
    """A clip's features are (frames at the encoder's own rate, width). One that shows no face has no frames."""

    def __init__(self, reader: LipReader, view: View, architecture: dict[str, Any]) -> None:
        super().__init__()
        self.reader = reader.requires_grad_(False)
        self.view = view
        self.architecture = architecture
        self.width: int = (reader.postencoder or reader.encoder).output_size()
        self.eval()

    @property
    def learns(self) -> bool:
        return any(parameter.requires_grad for parameter in self.parameters())

    def augment(self, augmentation: Augmentation) -> None:
        self.reader.clip_input.augmentation = augmentation

    def train(self, mode: bool = True) -> Self:
        """Frozen and without augmentation it stays in evaluation mode, so that its output can be cached.

        Its batch norms always do: it may read one clip at a time, whose statistics are not those of decoding.
        """
        super().train(mode and (self.learns or self.reader.clip_input.augmentation != NO_AUGMENTATION))
        for module in self.modules():
            if isinstance(module, _BatchNorm):
                module.eval()
        return self

    @property
    def _device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(
        self,
        video: torch.Tensor | None,
        mean_picture: torch.Tensor | None,
        present: torch.Tensor,
        lengths: torch.Tensor,
    ) -> list[torch.Tensor]:
        """Takes a batch as ``pad_batch`` gives it."""
        features = [torch.zeros(0, self.width, device=self._device)] * len(lengths)
        shown = present[..., VIDEO]
        rows = shown.any(dim=1).nonzero()[:, 0].tolist()
        if video is None or mean_picture is None or not rows:
            return features
        augmentation = self.reader.clip_input.augmentation
        if self.training and augmentation.time_jitter_frames:
            jittered = draw_jittered_frames(lengths, video.size(1), augmentation)
            video = video[torch.arange(len(video), device=video.device)[:, None], jittered]
        # ESPnet's encoders let a batch's padding into their convolutions, so they take clips of one length at a time.
        frames = lengths.tolist()
        by_length = [[row for row in rows if frames[row] == length] for length in sorted({frames[row] for row in rows})]
        for group in [rows] if isinstance(self.reader, AVRecogniser) else by_length:
            longest = max(frames[row] for row in group)
            encoded = self._encode(video[group, :longest], mean_picture[group], shown[group, :longest], lengths[group])
            for row, each in zip(group, encoded, strict=True):
                features[row] = each[: len(each) * frames[row] // longest]
        return features

    def _encode(
        self, video: torch.Tensor, mean_picture: torch.Tensor, shown: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        reader = self.reader
        if not isinstance(reader, AVRecogniser):
            return reader.encode_features(*reader.read_lips(video, lengths, mean_picture))[0]
        seen, _ = reader.frontend(reader.clip_input(video, lengths, mean_picture), lengths, shown)
        unheard = seen.new_zeros(*shown.shape, reader.encoder.audio_projection.in_features)
        present = shown[..., None] & (torch.arange(2, device=shown.device) == VIDEO)
        return reader.encoder(reader.encoder.fuse(unheard, seen, present), lengths)[0]

    @torch.no_grad()
    def read(self, lips: Lips | None) -> torch.Tensor:
        """From stored crops."""
        if lips is None or not lips.face_found.any():
            return torch.zeros(0, self.width, device=self._device)
        batch = pad_batch([prepare(Streams(self.view.apply(lips.frames), None, lips.face_found))])
        return self(*(batch[name].to(self._device) for name in ("video", "mean_picture", "present", "speech_lengths")))[
            0
        ]

    def read_blank(self, frames: int) -> torch.Tensor:
        """Of so many black pictures."""
        pictures = np.zeros((frames, self.view.crop, self.view.crop, 3), np.uint8)
        return self.read(Lips(pictures, np.ones(frames, bool)))
