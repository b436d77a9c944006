"""One update from several steps on each rank, in which every example weighs what it would in a single batch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from espnet2.torch_utils.device_funcs import to_device
from torch import distributed, nn

from espnet_ext.errors import UserError
from espnet_ext.precision import half_precision
from espnet_ext.tasks.clips import Batch

type Outcome = tuple[torch.Tensor, dict[str, torch.Tensor], torch.Tensor]  # ESPnet's loss, measures and weight


class Update:
    """This rank's batches. One that is not ``counted`` is a repeat, since every rank must take every step.

    It is no tuple or dataclass, which ESPnet would copy to the GPU whole.
    """

    def __init__(self, batches: Iterator[Batch], counted: Sequence[bool]) -> None:
        self.batches = batches
        self.counted = counted


class MixedPrecision(nn.Module):
    """ESPnet takes bfloat16 even where it is only emulated."""

    def __init__(self, module: nn.Module, enabled: bool) -> None:
        super().__init__()
        self.module = module
        self.enabled = enabled

    def forward(self, **batch: Any) -> Any:
        if not self.enabled:
            return self.module(**batch)
        dtype = getattr(torch, half_precision())
        with torch.autocast("cuda", dtype, cache_enabled=False):  # a cached cast would outlive its backward pass
            return self.module(**batch)


def _over_ranks(weight: torch.Tensor) -> torch.Tensor:
    """The mean, since that is what DistributedDataParallel takes of the gradients."""
    mean = weight.float().clone()
    if distributed.is_initialized():
        distributed.all_reduce(mean)
        mean /= distributed.get_world_size()
    return mean


class Accumulation(nn.Module):
    """Stands in for the model in ESPnet's loop, whose own accumulation has a fixed number of steps of equal weight.

    It leaves the gradients of a whole update, so the loss that it returns leads to no weight.
    """

    def __init__(self, model: MixedPrecision, device: str, scaler: torch.GradScaler | None = None) -> None:
        super().__init__()
        self.model = model
        self.device = device
        self.scaler = scaler

    def forward(self, update: Update, **_: Any) -> Outcome:
        sums: dict[str, Any] = defaultdict(float)
        weights: list[torch.Tensor] = []
        for (ids, batch), is_counted in zip(update.batches, update.counted, strict=True):
            is_last = len(weights) + 1 == len(update.counted)
            try:
                with nullcontext() if is_last else getattr(self.model.module, "no_sync", nullcontext)():
                    loss, stats, weight = self._forward(ids, batch)
                    weights.append(weight.sum() * is_counted)
                    if len(weights) == 1:
                        first_weight = _over_ranks(weights[0])  # the whole is not known yet if it counts tokens
                    if self.training:
                        self._backward(loss.sum() * (weights[-1] / first_weight))
            except torch.OutOfMemoryError as error:
                raise UserError(_out_of_memory(ids)) from error
            for name, value in stats.items():
                if value is not None:
                    sums[name] += value.detach().reshape(1) * weights[-1]
        weight = torch.stack(weights).sum().reshape(1)
        if self.training and len(weights) > 1:
            share = first_weight / _over_ranks(weight)[0]
            for parameter in self.parameters():
                if parameter.grad is not None:
                    parameter.grad *= share
        means = {name: total / torch.where(weight > 0, weight, 1) for name, total in sums.items()}
        return torch.zeros(1, device=weight.device, requires_grad=True).clone(), means, weight

    def _forward(self, ids: list[str], batch: dict[str, Any]) -> Outcome:
        outcome = self.model(**to_device(batch, self.device), utt_id=ids)
        return (outcome["loss"], outcome["stats"], outcome["weight"]) if isinstance(outcome, dict) else outcome

    def _backward(self, loss: torch.Tensor) -> None:
        with torch.autocast("cuda", enabled=False):
            (self.scaler.scale(loss) if self.scaler else loss).backward()


def _out_of_memory(ids: Sequence[str]) -> str:
    if len(ids) == 1:
        return f"The GPU ran out of memory on {ids[0]} alone. Leave such clips out with the curriculum's max_frames."
    return (
        f"The GPU ran out of memory on a batch of {len(ids)} clips. Lower batch_bins, as with "
        '--asr_args "--batch_bins N". If the config has effective_batch_bins, training resumes with the same updates.'
    )
