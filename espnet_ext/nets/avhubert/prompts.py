"""PCD's cluster prompts: for each layer and condition, a bank of vectors from which the frames choose softly."""

from typing import Literal, Self, cast

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import nn
from torch.nn import functional

from espnet_ext.config import Settings
from espnet_ext.nets.avhubert.encoder import AUDIO, VIDEO, Attachment, EncoderShape, Prompt
from espnet_ext.nets.avhubert.gate import Worth, relative_gains
from espnet_ext.nets.avhubert.reliability import Cue, Estimate, ReliabilityEstimator

CONDITIONS = ("video damaged", "audio damaged", "clean")
# The cosines that the conditions' factors are drawn towards. No three vectors have them all.
_TARGET_COSINES = ((1.0, -1.0, 1.0), (-1.0, 1.0, 1.0), (1.0, 1.0, 1.0))
# Small, so that training starts from what the backbone does without prompts.
_BANK_DEVIATION = 0.02


class PromptSettings(Settings):
    attachment: Literal["added", "prepended", "keys_values"] = "added"
    clusters: PositiveInt = 10
    length: PositiveInt = 4  # vectors that are prepended; or keys, and as many values
    rank: PositiveInt | None = 4  # of the decomposition; without one, each condition has a bank of its own
    contrast_weight: float = Field(0.01, ge=0)
    per_frame: bool = True  # otherwise an utterance has one condition, that of its worst frames, as in the paper
    estimator_width: PositiveInt | None = 64  # without an estimator, decoding needs the true condition
    estimator_cues: tuple[Cue, ...] = ()  # further evidence; "words" needs a CTC layer
    reliability_weight: float = Field(1.0, gt=0)  # of the estimator's loss, which is summed over frames
    oracle_share: float = Field(0.5, ge=0, le=1)  # of the training utterances, whose true condition is used
    gate: bool = True  # also turn the less reliable stream down, before fusion
    # With a cost, the gate learns from the recognition loss, and pays this for each frame that it shuts a stream.
    gate_cost: float | None = Field(None, ge=0)
    control: bool = False  # as many parameters in one plain bank a layer, which knows of no condition

    @model_validator(mode="after")
    def _has_factors(self) -> Self:
        if self.rank is None and self.contrast_weight:
            raise ValueError("contrast_weight needs a rank; or set it to 0")
        return self

    @property
    def vectors(self) -> int:
        """In one cluster."""
        return {"added": 1, "prepended": self.length, "keys_values": 2 * self.length}[self.attachment]


def condition_weights(reliability: torch.Tensor) -> torch.Tensor:
    """(..., 2) -> (..., 3) in the order of ``CONDITIONS``, summing to 1. Damage to both is half of each."""
    audio, video = reliability[..., AUDIO], reliability[..., VIDEO]
    return torch.stack([(1 - video) * (1 + audio) / 2, (1 - audio) * (1 + video) / 2, audio * video], dim=-1)


class ClusterBank(nn.Module):
    """The prompts of one layer."""

    def __init__(self, width: int, conditions: int, clusters: int, vectors: int, rank: int | None) -> None:
        super().__init__()
        self.assignment = nn.Linear(width, conditions * clusters)
        self.shared = nn.Parameter(torch.randn(clusters, vectors, rank or conditions, width) * _BANK_DEVIATION)
        self.specific = nn.Parameter(torch.randn(conditions, clusters, vectors, rank) / rank**0.5) if rank else None

    def vectors(self) -> torch.Tensor:
        """(conditions, clusters, vectors, width)."""
        if self.specific is None:
            return self.shared.permute(2, 0, 1, 3)
        return torch.einsum("cklr,klrd->ckld", self.specific, self.shared)

    def forward(self, frames: torch.Tensor, conditions: torch.Tensor) -> torch.Tensor:
        """Each frame's weights on the clusters of all conditions, (batch, frames, conditions * clusters)."""
        # The size of a pre-norm layer's input grows with depth, and would saturate the softmax.
        scores = self.assignment(functional.layer_norm(frames, frames.shape[2:]))
        return (scores.unflatten(2, (conditions.size(2), -1)).softmax(dim=3) * conditions[..., None]).flatten(2)


def _count(*modules: nn.Module | None) -> int:
    return sum(parameter.numel() for module in modules if module for parameter in module.parameters())


class Prompts(nn.Module):
    """All that the second phase trains: the banks of every layer and the estimator, or the control."""

    target_cosines: torch.Tensor

    def __init__(self, settings: PromptSettings, encoder: EncoderShape, video_width: int) -> None:
        super().__init__()
        self.settings = settings
        width, layers = encoder.output_size, encoder.num_blocks
        self.estimator = (
            ReliabilityEstimator(video_width, width, settings.estimator_width, settings.estimator_cues)
            if settings.estimator_width
            else None
        )
        learns_worth = settings.gate and settings.gate_cost is not None
        self.worth = Worth(2 * settings.estimator_width) if learns_worth and settings.estimator_width else None
        banks = [
            ClusterBank(width, len(CONDITIONS), settings.clusters, settings.vectors, settings.rank)
            for _ in range(layers)
        ]
        if settings.control:
            # Rounded up to whole clusters, so that the control never has fewer.
            one_cluster = layers * _count(ClusterBank(width, 1, 1, settings.vectors, None))
            clusters = -(-_count(self.estimator, self.worth, *banks) // one_cluster)
            banks = [ClusterBank(width, 1, clusters, settings.vectors, None) for _ in range(layers)]
            self.estimator = self.worth = None
        self.banks = nn.ModuleList(banks)
        self.register_buffer("target_cosines", torch.tensor(_TARGET_COSINES), persistent=False)

    def gains(self, reliability: torch.Tensor, present: torch.Tensor, estimate: Estimate | None) -> torch.Tensor:
        """What each stream is multiplied by, (batch, frames, 2). That is 0 where it is not ``present``."""
        if self.settings.control or not self.settings.gate:
            return present.float()
        worth = self.worth(reliability, estimate.states) if self.worth and estimate else reliability
        return relative_gains(worth * present) * present

    def forward(self, reliability: torch.Tensor, inside: torch.Tensor) -> Prompt:
        """The prompt for a batch, from its reliability (batch, frames, 2) and the mask of its real frames."""
        if not self.settings.per_frame:
            reliability = reliability.masked_fill(~inside[..., None], 1).amin(dim=1, keepdim=True)
        conditions = inside[..., None] * (1.0 if self.settings.control else condition_weights(reliability))

        def attach(layer: int, frames: torch.Tensor) -> Attachment:
            bank = cast(ClusterBank, self.banks[layer])
            weights, vectors = bank(frames, conditions), bank.vectors().flatten(0, 1)
            if self.settings.attachment == "added":
                return Attachment(added=weights @ vectors[:, 0])
            # A mean over the real frames: a sum would grow with the clip, and padding would count.
            mixed = torch.einsum("bk,kld->bld", weights.sum(dim=1) / inside.sum(dim=1, keepdim=True), vectors)
            if self.settings.attachment == "prepended":
                return Attachment(prepended=mixed)
            keys, values = mixed.chunk(2, dim=1)
            return Attachment(keys_values=(keys, values))

        return attach

    def contrast(self) -> torch.Tensor | None:
        """The contrastive penalty, summed over layers; None without the decomposition."""
        specific = [cast(ClusterBank, bank).specific for bank in self.banks]
        if not (flattened := [each.flatten(1) for each in specific if each is not None]):
            return None
        factors = functional.normalize(torch.stack(flattened), dim=2)
        return (factors @ factors.transpose(1, 2) - self.target_cosines).abs().mean(dim=(1, 2)).sum()
