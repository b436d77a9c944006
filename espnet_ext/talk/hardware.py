"""Which Whisper suits this machine."""

import logging
from pathlib import Path

from espnet_ext.inference.hardware import Hardware, find_hardware
from espnet_ext.inference.zoo import locate_any

log = logging.getLogger(__name__)

DEFAULT_WHISPERS = _TURBO, _SMALL, _BASE = (
    "openai/whisper-large-v3-turbo",
    "openai/whisper-small",
    "openai/whisper-base",
)


def choose_whisper(hardware: Hardware) -> str:
    """The most accurate that fits in memory."""
    _, memory_gb, gpu_memory_gb = hardware
    if memory_gb >= 7 and (gpu_memory_gb >= 5 or not gpu_memory_gb):
        return _TURBO
    if memory_gb >= 3.5 and (gpu_memory_gb >= 2.5 or not gpu_memory_gb):
        return _SMALL
    return _BASE


def locate_or_choose(model: str | Path | None, device: str | None) -> Path:
    if model is None:
        hardware = find_hardware(device)
        model = choose_whisper(hardware)
        log.info("Using %s, which suits %s. --model chooses another.", model, hardware)
    return locate_any(model)
