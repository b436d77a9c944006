"""This machine's cores and memory, and how many clips it should decode at once."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# More gain little on a CPU, whose products are by then bound by arithmetic and no longer by reading the weights.
_MOST_CPU_CLIPS, _MOST_GPU_CLIPS = 12, 16
_MEMORY_SHARE = 1 / 8


class Hardware(NamedTuple):
    """Totals, not what is free just now: a run that resumes must choose the same model."""

    cores: int
    memory_gb: float
    gpu_memory_gb: float  # 0 without a GPU

    def __str__(self) -> str:
        if self.gpu_memory_gb:
            return f"a GPU with {self.gpu_memory_gb:.0f} GB"
        return f"{self.cores} CPU core{'s' * (self.cores > 1)} with {self.memory_gb:.0f} GB"


def find_hardware(device: str | None) -> Hardware:
    import torch

    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # no container, or no limit
        memory = min(memory, int(_CONTAINER_LIMIT.read_text()))
    on_gpu = device != "cpu" and torch.cuda.is_available()
    return Hardware(
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1,
        memory / 2**30,
        torch.cuda.get_device_properties(device).total_memory / 2**30 if on_gpu else 0.0,
    )


def clips_at_once(hardware: Hardware, clip_bytes: int, decoder_layers: int) -> int:
    """Progress is shown and kept batch by batch, and a shallow decoder gains little from a large one on a CPU."""
    fitting = int((hardware.gpu_memory_gb or hardware.memory_gb) * 2**30 * _MEMORY_SHARE / clip_bytes)
    return max(1, min(fitting, _MOST_GPU_CLIPS if hardware.gpu_memory_gb else min(_MOST_CPU_CLIPS, decoder_layers)))
