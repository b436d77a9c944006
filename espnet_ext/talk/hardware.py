"""Which Whisper suits this machine."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from espnet_ext.inference.zoo import locate_any

log = logging.getLogger(__name__)

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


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


def choose_whisper(hardware: Hardware) -> str:
    """The most accurate that fits, and that should keep up with the speaker."""
    cores, memory_gb, gpu_memory_gb = hardware
    if memory_gb >= 11 and (gpu_memory_gb >= 7 or (not gpu_memory_gb and cores >= 16)):
        return "openai/whisper-large-v3-turbo"
    if memory_gb >= 3.5 and (gpu_memory_gb >= 2.5 or not gpu_memory_gb):
        return "openai/whisper-small"
    return "openai/whisper-base"


def locate_or_choose(model: str | Path | None, device: str | None) -> Path:
    if model is None:
        hardware = find_hardware(device)
        model = choose_whisper(hardware)
        log.info("Using %s, which suits %s. --model chooses another.", model, hardware)
    return locate_any(model)
