"""Whisper with what lets it read lips and slides. Only a video encoder brings in ESPnet's slow imports."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from espnet_ext.config import Settings
from espnet_ext.media.clock import FPS
from espnet_ext.nets.whisper.attention import Memory
from espnet_ext.nets.whisper.gated import VideoProjection
from espnet_ext.nets.whisper.network import Whisper
from espnet_ext.nets.whisper.sizes import SECONDS_PER_POSITION, WhisperSizes
from espnet_ext.text.whisper_tokens import WhisperTokens

if TYPE_CHECKING:
    from espnet_ext.models.video_encoder import VideoEncoder

LIPS = "lips"  # the name of the decoder's gated blocks
_POSITIONS_PER_FRAME = round(1 / (FPS * SECONDS_PER_POSITION))


class LipsLayout(Settings):
    video_encoder: dict[str, Any]
    blank: bool
    dual: bool = False


class SlidesLayout(Settings):
    encoder: str
    conf: dict[str, Any]


class Layout(Settings):
    """All that it takes to build the networks."""

    sizes: WhisperSizes
    pad_to_30s: bool = True
    lips: LipsLayout | None = None
    slides: SlidesLayout | None = None


def padded(rows: Sequence[torch.Tensor]) -> Memory:
    """From each clip's (places, width). There is always one place, so that every weight gets a gradient."""
    values = pad_sequence([*rows, rows[0].new_zeros(1, rows[0].size(1))], batch_first=True)[:-1]
    lengths = [len(row) for row in rows]
    return Memory(values) if min(lengths) == values.size(1) else Memory.of(values, torch.tensor(lengths))


def _resampled(rows: torch.Tensor, length: int) -> torch.Tensor:
    """(places, ...) -> (length, ...) over the same time, by repeating or skipping rows."""
    return rows[torch.arange(length, device=rows.device) * len(rows) // max(length, 1)]


class LipsInputs(NamedTuple):
    """What Whisper gets of a batch's lips."""

    memory: Memory  # for the decoder's gated blocks
    added: torch.Tensor | None  # for the audio encoder, under dual use: (batch, places at 50 Hz, width)


class LipsBranch(nn.Module):
    """``blank`` makes it the control, which is shown black pictures in training and ever after.

    ``dual`` is dual use (arXiv 2601.18396): the lips also enter the audio encoder, behind a gate that starts shut.
    """

    def __init__(self, encoder: "VideoEncoder", width: int, blank: bool = False, dual: bool = False) -> None:
        super().__init__()
        self.encoder = encoder
        self.projection = VideoProjection(encoder.width, width)
        self.blank = blank
        self.encoder_gate: nn.Parameter | None = None
        if dual:
            self.make_dual()

    @property
    def dual(self) -> bool:
        return self.encoder_gate is not None

    @property
    def layout(self) -> LipsLayout:
        return LipsLayout(video_encoder=self.encoder.architecture, blank=self.blank, dual=self.dual)

    def make_dual(self) -> None:
        if not self.dual:
            self.encoder_gate = nn.Parameter(torch.zeros(1))

    def forward(self, features: Sequence[torch.Tensor], faces: Sequence[torch.Tensor]) -> LipsInputs:
        """From the video encoder's output for each clip, and bool (frames,) that is true where the clip has a face."""
        clips = [(each.float(), face) for each, face in zip(features, faces, strict=True)]
        # Gated attention gives video no positions, so to leave a frame out is to mask it.
        values, mask = padded([each[_resampled(face, len(each))] for each, face in clips])
        memory = Memory(self.projection(values), mask)
        if self.encoder_gate is None:
            return LipsInputs(memory, None)
        by_frame = padded([self._by_frame(each, face) for each, face in clips]).values
        return LipsInputs(memory, (self.encoder_gate * by_frame).repeat_interleave(_POSITIONS_PER_FRAME, dim=1))

    def _by_frame(self, features: torch.Tensor, face: torch.Tensor) -> torch.Tensor:
        """(frames, Whisper's width), whatever the video encoder's own frame rate, with zeros where there is no face."""
        projected = self.projection.linear(features)
        return _resampled(projected, len(face)) * face[:, None] if len(features) else projected


class SlidesBranch(nn.Module):
    def __init__(self, layout: SlidesLayout, width: int) -> None:
        from espnet_ext.models.slide_encoders import slide_encoder_choices

        super().__init__()
        self.encoder = slide_encoder_choices.get_class(layout.encoder)(width, **layout.conf)
        # Stored in full if the encoder has them as its ``shape``, so that a later default cannot change a model.
        shape = getattr(self.encoder, "shape", None)
        conf = shape.model_dump(mode="json") if isinstance(shape, Settings) else layout.conf
        self.layout = layout.model_copy(update={"conf": conf})


class WhisperParts(nn.Module):
    def __init__(
        self,
        whisper: Whisper,
        tokens: WhisperTokens,
        pad_to_30s: bool = True,
        lips: LipsBranch | None = None,
        slides: SlidesBranch | None = None,
    ) -> None:
        super().__init__()
        self.whisper = whisper
        self.tokens = tokens
        self.pad_to_30s = pad_to_30s
        self.lips = lips
        self.slides = slides

    @property
    def layout(self) -> Layout:
        lips = self.lips.layout if self.lips else None
        slides = self.slides.layout if self.slides else None
        return Layout(sizes=self.whisper.sizes, pad_to_30s=self.pad_to_30s, lips=lips, slides=slides)

    def parameters_of(self, part: str) -> list[nn.Parameter]:
        """What learns when ``whisper``, ``lips``, ``video_encoder`` or ``slides`` is trained."""
        gated = self.whisper.gated_parameters()
        if part == "lips":
            branch = [*self.lips.projection.parameters(), *self.lips.parameters(recurse=False)] if self.lips else []
            return [*gated, *branch]
        if part == "video_encoder":
            return list(self.lips.encoder.parameters()) if self.lips else []
        if part == "slides":
            return list(self.slides.parameters()) if self.slides else []
        added = set(gated)
        return [parameter for parameter in self.whisper.parameters() if parameter not in added]
