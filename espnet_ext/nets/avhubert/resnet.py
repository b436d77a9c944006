"""AV-HuBERT's visual frontend."""

from collections import OrderedDict
from typing import Any, Literal

import torch
from espnet2.asr.encoder.avhubert_encoder import BasicBlock, downsample_basic_block
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator
from torch import nn
from torch.nn import functional

from espnet_ext.config import Settings
from espnet_ext.nets.avhubert.sizes import parse_size
from espnet_ext.nets.avhubert.temporal import TemporalBlock
from espnet_ext.nets.frontend import VideoFrontend, frame_mask
from espnet_ext.nets.resnet3d import PIECE_FRAMES


class ResNetShape(Settings):
    """The defaults are the ResNet-18 of the released models."""

    stem_channels: PositiveInt = 64
    stem_kernel: tuple[PositiveInt, PositiveInt, PositiveInt] = (5, 7, 7)  # time, height, width
    stem_stride: PositiveInt = 2
    stem_pool: bool = True
    channels: tuple[PositiveInt, ...] = Field((64, 128, 256, 512), min_length=1)  # a width for each stage
    blocks: PositiveInt = 2  # in each stage
    projection: PositiveInt | None = None  # instead of averaging the last maps, flatten them to this width
    temporal_blocks: NonNegativeInt = 0  # residual convolutions over time

    @field_validator("stem_kernel")
    @classmethod
    def _odd(cls, kernel: tuple[int, ...]) -> tuple[int, ...]:
        if not all(side % 2 for side in kernel):
            raise ValueError("must be odd")
        return kernel


SIZES: dict[str, dict[str, Any]] = {
    "base": {},
    "large": {},
    "small": {
        "stem_channels": 32,
        "stem_kernel": (3, 7, 7),
        "stem_stride": 4,
        "stem_pool": False,
        "channels": (64,),
        "blocks": 1,
        "projection": 128,
        "temporal_blocks": 2,
    },
}


class AVHubertResNet(VideoFrontend):
    """One 3D convolution, then a ResNet with PReLU on each frame. ``changes`` are fields of ``ResNetShape``."""

    def __init__(
        self, picture_size: int, picture_channels: int, size: Literal["base", "large", "small"] = "base", **changes: Any
    ) -> None:
        super().__init__()
        self.shape = shape = parse_size(ResNetShape, SIZES, size, changes, "frontend_conf")
        self.picture_shape = picture_channels, picture_size, picture_size
        width, stride = shape.stem_channels, shape.stem_stride
        time, rows, columns = shape.stem_kernel
        self.reach = time // 2
        # With the channels last and fewer than 8, oneDNN's AVX2 gradient of a shortcut writes past its buffer.
        self.layout = torch.channels_last if min(width, *shape.channels) >= 8 else torch.contiguous_format
        self.stem = nn.Conv3d(
            picture_channels, width, shape.stem_kernel, (1, stride, stride), (0, rows // 2, columns // 2), bias=False
        )
        self.stem_norm = nn.BatchNorm2d(width)
        self.stem_activation = nn.PReLU(width)
        self.pool = nn.MaxPool2d(3, stride=2, padding=1) if shape.stem_pool else nn.Identity()
        stride *= 2 if shape.stem_pool else 1

        stages: OrderedDict[str, nn.Module] = OrderedDict()
        for number, outputs in enumerate(shape.channels, 1):
            step = 1 if (number, outputs) == (1, width) else 2  # a first stage as wide as the stem keeps the size
            shortcut = downsample_basic_block(width, outputs, step) if step > 1 else None
            stages[f"layer{number}"] = nn.Sequential(
                BasicBlock(width, outputs, step, shortcut, "prelu"),
                *(BasicBlock(outputs, outputs, relu_type="prelu") for _ in range(shape.blocks - 1)),
            )
            width, stride = outputs, stride * step
        self.trunk = nn.Sequential(stages)

        side = -(-picture_size // stride)
        self.width = shape.projection or width
        self.projection = (
            nn.Sequential(nn.Linear(width * side**2, self.width), nn.LayerNorm(self.width))
            if shape.projection
            else None
        )
        self.temporal = nn.ModuleList(TemporalBlock(self.width) for _ in range(shape.temporal_blocks))

    def output_size(self) -> int:
        return self.width

    @property
    def must_run(self) -> bool:
        """Even on no frames, while the other ranks' batch norms wait for this one's."""
        return self.training and torch.distributed.is_initialized()

    def forward(
        self, clips: torch.Tensor, lengths: torch.Tensor, present: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Frames that are padding, or false in ``present`` (batch, frames), cost nothing and give zeros."""
        inside = frame_mask(lengths, clips.size(1))
        present = inside if present is None else present & inside
        padded = functional.pad(clips, (0, 0, 0, 0, 0, 0, self.reach, self.reach))
        pictures, window = padded.flatten(0, 1), torch.arange(2 * self.reach + 1, device=clips.device)
        rows, frames = present.nonzero(as_tuple=True)
        features = clips.new_zeros(*present.shape, self.width)
        # Batch norm must see a training batch whole.
        piece = max(1, len(rows)) if self.training else PIECE_FRAMES
        for start in range(0, max(len(rows), self.must_run), piece):
            chosen = rows[start : start + piece], frames[start : start + piece]
            neighbours = (chosen[0] * padded.size(1) + chosen[1])[:, None] + window
            # Whole pictures are copied, which is several times as fast as gathering from a strided view.
            windows = pictures.index_select(0, neighbours.flatten()).unflatten(0, neighbours.shape)
            features[chosen] = self._describe(windows).to(features.dtype)
        for block in self.temporal:
            features = block(features, present)
        return features, lengths

    def _describe(self, windows: torch.Tensor) -> torch.Tensor:
        """(frames, time, channels, height, width) -> (frames, width)."""
        # With a frame's neighbours as channels, the 3D convolution is a 2D one, which has the faster kernels.
        kernel = self.stem.weight.transpose(1, 2).flatten(1, 2)
        maps = functional.conv2d(windows.flatten(1, 2), kernel, None, self.stem.stride[1:], self.stem.padding[1:])
        maps = maps.contiguous(memory_format=self.layout)
        maps = self.trunk(self.pool(self.stem_activation(self.stem_norm(maps))))
        return self.projection(maps.permute(0, 2, 3, 1).flatten(1)) if self.projection else maps.mean(dim=(2, 3))
