"""The number formats that Whisper is decoded in. Sums between layers, and layer norms, are always float32."""

from dataclasses import dataclass
from typing import Literal, Self, cast, get_args

import torch

from espnet_ext.errors import UserError
from espnet_ext.inference.search.linear import Linear, prepare, prepare_matrix
from espnet_ext.inference.whisper.attention import bfloat16_pays

Precision = Literal["float32", "bfloat16", "float16", "int8"]
PRECISIONS = ("auto", *get_args(Precision))


@dataclass(frozen=True)
class Arithmetic:
    precision: Precision
    device: torch.device

    @classmethod
    def choose(cls, precision: str, device: torch.device) -> Self:
        if precision not in PRECISIONS:
            raise UserError(f"There is no precision '{precision}'. Give one of: {', '.join(PRECISIONS)}.")
        has_int8 = device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx2_supported()
        if precision == "auto":
            precision = "float16" if device.type == "cuda" else "int8" if has_int8 else "float32"
        if precision == "int8" and not has_int8:
            raise UserError("The precision int8 runs only on an x86 CPU with AVX2. Use auto.")
        if precision == "float16" and device.type == "cpu":
            raise UserError("The precision float16 is for GPUs. On a CPU use auto, int8, bfloat16 or float32.")
        return cls(cast(Precision, precision), device)

    def linear(self, *layers: torch.nn.Linear) -> Linear:
        """The layers' outputs side by side, for (batch, places, inputs)."""
        of_rows = prepare(*layers, precision=self.precision, all_bits=True)
        return lambda rows: of_rows(rows.flatten(0, 1)).unflatten(0, rows.shape[:2])

    def output_layer(self, embedding: torch.Tensor) -> Linear:
        return prepare_matrix(embedding, embedding.new_zeros(len(embedding)), self.precision, all_bits=True)

    def key_type(self, places: int = 0) -> torch.dtype:
        """That of keys and values, for attention to a fixed number of ``places`` or to a growing transcript."""
        if self.device.type != "cpu":
            return getattr(torch, self.precision)
        return torch.bfloat16 if self.precision != "float32" and bfloat16_pays(places) else torch.float32

    def memory_type(self, places: int) -> torch.dtype:
        """That of the keys and values that the decoder reads at every step. Half precision is finer than int8."""
        return torch.float16 if self.precision == "int8" else self.key_type(places)
