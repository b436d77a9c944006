"""Linear layers prepared for many calls on few rows, which is most of a search's time."""

from collections.abc import Callable
from typing import Literal

import torch
from torch.nn import functional

Precision = Literal["float32", "bfloat16", "int8"]
Linear = Callable[[torch.Tensor], torch.Tensor]  # float32 (rows, inputs) -> float32 (rows, outputs)

_USUAL_ROWS = 192  # a hint for the layout of packed weights
# With fewer weights than this, a call into oneDNN costs more than it saves.
_FEWEST_PACKED_WEIGHTS = 1 << 16
# Seven bits: CPUs without VNNI add two products of 8-bit numbers in 16 bits, and would overflow.
_LARGEST_INT_WEIGHT = 63
_INPUT_ZERO = 128


def prepare(*layers: torch.nn.Linear, precision: Precision) -> Linear:
    """One function that gives the layers' outputs side by side. ``int8`` is for CPUs."""
    weight = layers[0].weight if len(layers) == 1 else torch.cat([layer.weight for layer in layers])
    bias = torch.cat([each.weight.new_zeros(len(each.weight)) if each.bias is None else each.bias for each in layers])
    weight, bias = weight.detach(), bias.detach()
    if precision == "int8":
        return _int8(weight, bias)
    if precision == "bfloat16":
        rounded = weight.bfloat16()
        return lambda rows: functional.linear(rows.bfloat16(), rounded) + bias
    if weight.is_cpu and torch.backends.mkldnn.is_available() and weight.numel() >= _FEWEST_PACKED_WEIGHTS:
        # torch's own product repacks the weights at every call.
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
        return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")
    return lambda rows: functional.linear(rows, weight, bias)


def _step(values: torch.Tensor, largest: int) -> torch.Tensor:
    """(rows, 1): what a unit stands for if each row's extreme becomes ``largest``."""
    return values.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12).div_(largest)


def _int8(weight: torch.Tensor, bias: torch.Tensor) -> Linear:
    """Each row has a scale of its own, so that an utterance's result does not depend on its batch."""
    weight_steps = _step(weight, _LARGEST_INT_WEIGHT)
    packed = torch.ops.onednn.qlinear_prepack((weight / weight_steps).round().to(torch.int8), None)
    weight_steps, weight_zeros = weight_steps[:, 0], torch.zeros(len(weight), dtype=torch.long, device="cpu")

    def linear(rows: torch.Tensor) -> torch.Tensor:
        steps = _step(rows, _INPUT_ZERO - 1)
        whole = rows.div(steps).add_(_INPUT_ZERO + 0.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, _INPUT_ZERO, packed, weight_steps, weight_zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(bias, products, steps, out=products)

    return linear
