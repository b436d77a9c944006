"""The table from a packed model's task to its class. The entry points ``espnet_ext.task`` extend it."""

import contextlib
import io
import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from espnet_ext.errors import UserError
from espnet_ext.inference.model import Model
from espnet_ext.inference.packed import DESCRIPTION, task_of

_CLASSES = {
    "vsr": "espnet_ext.inference.networks:LipReaderModel",
    "avsr": "espnet_ext.inference.networks:AVModel",
    "avsr_backbone": "espnet_ext.inference.networks:AVModel",  # which says that it must be trained first
    "whisper": "espnet_ext.inference.whisper.model:WhisperModel",
    "hmm": "espnet_ext.inference.hmm:HmmModel",
}


def load_model(folder: Path, device: str | None = None, search: Mapping[str, Any] | None = None) -> Model:
    task = task_of(folder)
    classes = (
        _CLASSES if task in _CLASSES else {each.name: each.value for each in entry_points(group="espnet_ext.task")}
    )
    if task not in classes:
        raise UserError(
            f"{folder / DESCRIPTION} has the task {task}, which this release does not know. "
            "Install its plugin, or upgrade the package."
        )
    with contextlib.redirect_stderr(io.StringIO()):  # ESPnet remarks on Flash Attention as it is imported
        return pkgutil.resolve_name(classes[task]).load(folder, device, search or {})


def torch_device(wanted: str | None) -> str:
    """By default, a GPU if there is one."""
    import torch

    try:
        kind = torch.device(wanted or "cpu").type
    except RuntimeError:
        raise UserError(f"There is no device {wanted!r}. Give cpu, cuda or one such as cuda:1.") from None
    if kind == "cuda" and not torch.cuda.is_available():
        raise UserError("torch sees no GPU. Decode on the CPU, or see 'avsr doctor'.")
    return wanted or ("cuda" if torch.cuda.is_available() else "cpu")
