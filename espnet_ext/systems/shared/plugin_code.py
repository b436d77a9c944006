"""Edits to the code of the plugins that a training uses."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points, packages_distributions
from typing import Any

from espnet_ext.files import read_json, write_json
from espnet_ext.pipeline.source_code import code_digest
from espnet_ext.systems.shared.experiment import BaseExperiment

EDITS_FILE = "plugin_edits.json"  # beside the weights, if there are any
_PARTS = ("frontend", "encoder", "decoder", "slide_encoder")
_providers = cache(packages_distributions)


def installed_plugins() -> list[tuple[str, EntryPoint]]:
    """Each with its key in a training config."""
    installed = entry_points()
    return [(part, entry) for part in _PARTS for entry in installed.select(group=f"espnet_ext.{part}")]


def _digest(entry: EntryPoint) -> str:
    own, own_top = entry.dist and entry.dist.name, entry.module.partition(".")[0]

    def is_library(top: str) -> bool:
        return top != own_top and (top == "espnet_ext" or own not in _providers().get(top, [own]))

    return f"{entry.attr} {code_digest(entry.module, is_library)}"


def plugin_edits(experiment: BaseExperiment, config: Mapping[str, Any], words: Sequence[str] = ()) -> dict[str, str]:
    """Digests of those whose code is no longer what this experiment first met.

    Only edits count, so a training has the same fingerprint in a folder that has no record of the code yet.
    """
    values = {word.rpartition("=")[2].lower() for word in words}
    used = {
        f"{part} {entry.name}": _digest(entry)
        for part, entry in installed_plugins()
        if entry.name.lower() in (str(config.get(part)).lower(), *values)
    }
    record = experiment.folder / "plugins.json"
    first = read_json(record) if record.exists() else {}
    if used.keys() - first.keys():
        write_json(record, first := used | first)
    return {name: digest for name, digest in used.items() if digest != first[name]}
