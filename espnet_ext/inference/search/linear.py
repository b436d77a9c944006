"""Linear layers prepared for many calls on few rows, which is most of a search's time."""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import torch
from torch.nn import functional

from espnet_ext.precision import half_precision

Precision = Literal["float32", "bfloat16", "float16", "int8"]
Linear = Callable[[torch.Tensor], torch.Tensor]  # float32 (rows, inputs) -> float32 (rows, outputs)
_Product = Callable[[torch.Tensor], torch.Tensor]  # the same from uint8, in which _INPUT_ZERO stands for 0

_USUAL_ROWS = 192  # a hint for the layout of packed weights
# With fewer weights than this, a call into oneDNN costs more than it saves.
_FEWEST_PACKED_WEIGHTS = 1 << 16
_WEIGHTS_AT_ONCE = 1 << 19
# Seven bits: CPUs without VNNI add two products of 8-bit numbers in 16 bits, and would overflow.
_LARGEST_SAFE_WEIGHT = 63
_LARGEST_WEIGHT = 127
_INPUT_ZERO = 128
# Added to a float32, this leaves it rounded in the last byte. torch's own conversion to uint8 takes ten times as long.
_ROUNDER = 2**23


def fast_precision(device: torch.device) -> Precision:
    return "int8" if device.type == "cpu" else half_precision()


def prepare(*layers: torch.nn.Linear, precision: Precision, all_bits: bool = False) -> Linear:
    """One function that gives the layers' outputs side by side. ``int8`` is for CPUs, and ``float16`` for GPUs.

    With ``all_bits``, int8 weights have eight bits where the CPU allows. Without, all CPUs round them to seven.
    """
    weight = layers[0].weight if len(layers) == 1 else torch.cat([layer.weight for layer in layers])
    bias = torch.cat([each.weight.new_zeros(len(each.weight)) if each.bias is None else each.bias for each in layers])
    return prepare_matrix(weight.detach(), bias.detach(), precision, all_bits)


def prepare_matrix(weight: torch.Tensor, bias: torch.Tensor, precision: Precision, all_bits: bool = False) -> Linear:
    """``weight`` may be in half precision, as files store it."""
    bias = bias.float()
    if precision == "int8":
        if _has_vnni():
            return _int8(weight, bias, _LARGEST_WEIGHT if all_bits else _LARGEST_SAFE_WEIGHT, _matrix_product)
        return _int8(weight, bias, _LARGEST_SAFE_WEIGHT, _convolution)
    weight = weight.float()
    # torch's own product repacks the weights at every call.
    packs = weight.is_cpu and torch.backends.mkldnn.is_available() and weight.numel() >= _FEWEST_PACKED_WEIGHTS
    if precision == "bfloat16" and packs and cpu_has_bfloat16():
        halves = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), _USUAL_ROWS)
        return lambda rows: torch.ops.mkldnn._linear_pointwise(rows.bfloat16(), halves, None, "none", [], "") + bias
    if precision != "float32":
        rounded = weight.to(getattr(torch, precision))
        return lambda rows: functional.linear(rows.to(rounded.dtype), rounded) + bias
    if packs:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
        return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")
    return lambda rows: functional.linear(rows, weight, bias)


@cache
def cpu_has_bfloat16() -> bool:
    """In hardware. Other CPUs emulate it, more slowly than they run float32."""
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


@cache
def _has_vnni() -> bool:
    """Tried rather than read from the CPU's flags, since oneDNN can be told to leave VNNI unused."""
    ones = torch.ones(64, 64, device="cpu")
    return bool(_int8(ones, 0 * ones[0], _LARGEST_WEIGHT, _matrix_product)(ones).allclose(ones @ ones, rtol=1e-3))


def _step(values: torch.Tensor, largest: int) -> torch.Tensor:
    """(rows, 1): what a unit stands for if each row's extreme becomes ``largest``."""
    extremes = values.amax(dim=1, keepdim=True).maximum(values.amin(dim=1, keepdim=True).neg_())
    return extremes.clamp_(min=1e-12).div_(largest)


def _rounded(weight: torch.Tensor, largest: int) -> tuple[torch.Tensor, torch.Tensor]:
    """In int8, with each row's step. A few rows at a time: fresh memory for a whole matrix costs more than the work."""
    rounded, steps = torch.empty_like(weight, dtype=torch.int8), []
    rows = max(1, _WEIGHTS_AT_ONCE // weight.size(1))
    for part, target in zip(weight.split(rows), rounded.split(rows), strict=True):
        part = part.to(torch.float32, copy=True)
        steps.append(_step(part, largest))
        target.copy_(part.div_(steps[-1]).round_())
    return rounded, torch.cat(steps)[:, 0]


def _matrix_product(weight: torch.Tensor, steps: torch.Tensor) -> _Product:
    packed, zeros = torch.ops.onednn.qlinear_prepack(weight, None), steps.new_zeros(len(steps), dtype=torch.long)
    return lambda rows: torch.ops.onednn.qlinear_pointwise(
        rows, 1.0, _INPUT_ZERO, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )


def _convolution(weight: torch.Tensor, steps: torch.Tensor) -> _Product:
    """Without VNNI, oneDNN's product repacks the weights at every call, and its 1x1 convolution does not.

    The rows are one line of a picture. The inputs' zero is taken off as a bias, which spares a pass over the weights.
    """
    geometry = [1, 1], [0, 0], [1, 1], 1  # stride, padding, dilation, groups
    packed = torch.ops.onednn.qconv_prepack(weight[:, :, None, None], steps, 1.0, 0, *geometry, None)
    zeros = steps.new_zeros(len(steps), dtype=torch.long)

    def product(rows: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        picture = rows[None, None].permute(0, 3, 1, 2)
        return torch.ops.onednn.qconv_pointwise(
            picture, 1.0, 0, packed, steps, zeros, bias, *geometry, 1.0, 0, torch.float32, "none", [], ""
        )[0, :, 0].T

    return partial(
        product, bias=-product(weight.new_full((1, weight.size(1)), _INPUT_ZERO, dtype=torch.uint8), None)[0]
    )


def _int8(
    weight: torch.Tensor,
    bias: torch.Tensor,
    largest_weight: int,
    kernel: Callable[[torch.Tensor, torch.Tensor], _Product],
) -> Linear:
    """Each row has a scale of its own, so that an utterance's result does not depend on its batch."""
    product = kernel(*_rounded(weight, largest_weight))

    def linear(rows: torch.Tensor) -> torch.Tensor:
        steps = _step(rows, _INPUT_ZERO - 1)
        products = product(rows.div(steps).add_(_ROUNDER + _INPUT_ZERO).view(torch.int32).to(torch.uint8))
        return torch.addcmul(bias, products, steps, out=products)

    return linear
