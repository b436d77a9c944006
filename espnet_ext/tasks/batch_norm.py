"""Batch norm over the batches of all ranks together."""

import torch
from torch import distributed, nn
from torch.nn.modules.batchnorm import _BatchNorm


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(_: object, values: torch.Tensor) -> torch.Tensor:
        distributed.all_reduce(summed := values.clone())
        return summed

    @staticmethod
    def backward(_: object, *gradients: torch.Tensor) -> torch.Tensor:
        return _SumOverRanks.forward(None, *gradients)


class CpuSyncBatchNorm(_BatchNorm):
    """torch's own runs only on GPUs."""

    def _check_input_dim(self, maps: torch.Tensor) -> None:
        """It stands in for those of one, two and three dimensions."""

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return super().forward(maps)
        values = maps.movedim(1, -1).float()
        rows = values.flatten(0, -2)
        moments = [rows.pow(power).sum(dim=0, dtype=torch.float64) for power in range(3)]
        count, total, squares = _SumOverRanks.apply(torch.stack(moments))
        mean = total / count.clamp(min=1)
        variance = (squares / count.clamp(min=1) - mean**2).clamp(min=0)
        if self.running_mean is not None and self.running_var is not None and count[0] > 1:
            assert self.num_batches_tracked is not None
            with torch.no_grad():
                self.num_batches_tracked += 1
                momentum = 1 / int(self.num_batches_tracked) if self.momentum is None else self.momentum
                self.running_mean.lerp_(mean.float(), momentum)
                self.running_var.lerp_((variance * count / (count - 1)).float(), momentum)
        values = (values - mean.float()) * (variance + self.eps).rsqrt().float()
        return (values * self.weight + self.bias if self.affine else values).movedim(-1, 1).to(maps.dtype)


class GpuSyncBatchNorm(nn.SyncBatchNorm):
    """Safe on a rank that has no frames, as when all its clips have lost their video."""

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        if maps.numel():
            return super().forward(maps)
        # torch would send zeros in the input's own precision, where the other ranks send and await float32.
        # And if no rank has a frame, it would move the running statistics towards zero.
        momentum, self.momentum = self.momentum, 0.0
        try:
            return super().forward(maps.float()).to(maps.dtype)
        finally:
            self.momentum = momentum


def _synchronised(norm: _BatchNorm, on_gpu: bool) -> nn.Module:
    kind = GpuSyncBatchNorm if on_gpu else CpuSyncBatchNorm
    twin = kind(norm.num_features, norm.eps, norm.momentum, norm.affine, norm.track_running_stats)
    for name, tensor in (*norm.named_parameters(), *norm.named_buffers()):
        setattr(twin, name, tensor)  # the same objects, since the optimiser holds them
    return twin.train(norm.training)


def synchronise_batch_norm(module: nn.Module, on_gpu: bool) -> None:
    """In place. ESPnet's layers that each rank skips at random keep their own: the others would wait for ever."""
    if getattr(module, "stochastic_depth_rate", 0) or getattr(module, "layer_drop_rate", 0):
        return
    for name, child in module.named_children():
        if isinstance(child, _BatchNorm):
            setattr(module, name, _synchronised(child, on_gpu))
        else:
            synchronise_batch_norm(child, on_gpu)
