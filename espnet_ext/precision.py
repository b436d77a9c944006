"""The 16-bit type for a GPU, in training and inference alike."""

from typing import Literal


def half_precision() -> Literal["bfloat16", "float16"]:
    """A GPU before Ampere, such as a V100 or a T4, only emulates bfloat16, which is slower than float32."""
    import torch

    return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
