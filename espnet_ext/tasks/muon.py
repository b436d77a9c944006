"""The Muon optimiser (Jordan et al., 2024), with steps as large as AdamW's (Liu et al., 2025), so one rate serves.

torch's own takes no convolution, needs a second optimiser beside it, and computes in bfloat16, which most CPUs emulate.
"""

from collections.abc import Iterable, Sequence, Set
from typing import Any

import torch
from torch import nn
from torch.optim.adamw import adamw

# An odd polynomial that drives every singular value in (0, 1] towards 1.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_ADAMW_RMS = 0.2  # of a typical step of AdamW, over its rate
_NARROWEST = 16  # a thinner matrix is a bank of gains or of depthwise filters


def orthogonalise(matrix: torch.Tensor, iterations: int) -> torch.Tensor:
    """The same singular vectors with singular values near 1, by the Newton-Schulz iteration."""
    if matrix.size(0) > matrix.size(1):
        return orthogonalise(matrix.T, iterations).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(iterations):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), matrix, beta=_LINEAR)
    return matrix


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for the hidden layers' matrices, and AdamW for the rest."""

    def __init__(
        self,
        params: Iterable[nn.Parameter],
        lr: float = 0.001,
        weight_decay: float = 0.01,
        momentum: float = 0.95,
        iterations: int = 5,
        by_token: Set[nn.Parameter] = frozenset(),
    ) -> None:
        """``by_token`` are the embeddings and output layers, whose rows are unequally common."""
        if min(lr, weight_decay) < 0 or not 0 <= momentum < 1 or iterations < 1:
            raise ValueError("muon needs lr and weight_decay from 0, momentum from 0 to under 1, and iterations from 1")
        matrices: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for weight in params:
            is_matrix = weight.ndim > 1 and min(weight.flatten(1).shape) >= _NARROWEST
            (matrices if is_matrix and weight not in by_token else others).append(weight)
        settings = {"lr": lr, "weight_decay": weight_decay, "momentum": momentum, "iterations": iterations}
        super().__init__([{"params": matrices}, {"params": others}], settings)
        self._matrices = set(matrices)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:  # a task may regroup the weights, to give some a rate of their own
            weights = [weight for weight in group["params"] if weight.grad is not None]
            self._update_matrices([weight for weight in weights if weight in self._matrices], group)
            self._update_others([weight for weight in weights if weight not in self._matrices], group)

    def _kept(self, weights: Sequence[torch.Tensor], name: str) -> list[torch.Tensor]:
        for weight in weights:
            if name not in self.state[weight]:
                self.state[weight][name] = torch.zeros(()) if name == "step" else torch.zeros_like(weight)
        return [self.state[weight][name] for weight in weights]

    def _update_matrices(self, weights: list[Any], group: dict[str, Any]) -> None:
        for weight, average in zip(weights, self._kept(weights, "exp_avg"), strict=True):
            average.lerp_(weight.grad, 1 - group["momentum"])
            nesterov = weight.grad.lerp(average, group["momentum"]).flatten(1)
            direction = orthogonalise(nesterov, group["iterations"]).reshape(weight.shape)
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(direction, alpha=group["lr"] * _ADAMW_RMS * max(nesterov.shape) ** 0.5)

    def _update_others(self, weights: list[Any], group: dict[str, Any]) -> None:
        averages, squares, steps = (self._kept(weights, name) for name in ("exp_avg", "exp_avg_sq", "step"))
        adamw(
            weights,
            [weight.grad for weight in weights],
            averages,
            squares,
            [],
            steps,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )
