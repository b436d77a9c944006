"""Edits to the code of the plugins that a training uses."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points, packages_distributions
from typing import Any

from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.pipeline.source_code import code_digest
from espnet_ext.systems.shared.experiment import BaseExperiment

EDITS_FILE = "plugin_edits.json"  # beside the weights, if there are any
_PARTS = ("frontend", "encoder", "decoder", "slide_encoder", "model", "loss", "lm")
_providers = cache(packages_distributions)


def installed_plugins() -> list[tuple[str, EntryPoint]]:
    """Each with the part of a network that it is."""
    installed = entry_points()
    return [(part, entry) for part in _PARTS for entry in installed.select(group=f"espnet_ext.{part}")]


def _digest(entry: EntryPoint) -> str:
    own, own_top = entry.dist and entry.dist.name, entry.module.partition(".")[0]

    def is_library(top: str) -> bool:
        return top != own_top and (top == "espnet_ext" or own not in _providers().get(top, [own]))

    return f"{entry.attr} {code_digest(entry.module, is_library)}"


@cache
def scorer_digest(name: str) -> str:
    installed = entry_points(group="espnet_ext.scorer")
    if name not in installed.names:
        raise UserError(f"The search names the scorer {name}, which is not installed. Install its plugin.")
    return _digest(installed[name])


def _is_named(name: str, part: str, config: Mapping[str, Any], words: Sequence[str]) -> bool:
    named = [config.get(part)]
    match part, config:
        case "loss", {"model_conf": {"losses": dict(losses)}}:
            named = [key for key, settings in losses.items() if settings is not None]
    in_words = re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", " ".join(words), re.IGNORECASE)
    return bool(in_words) or name.lower() in (str(each).lower() for each in named)


def plugin_edits(experiment: BaseExperiment, config: Mapping[str, Any], words: Sequence[str] = ()) -> dict[str, str]:
    """Digests of those whose code is no longer what this experiment first met.

    Only edits count, so a training has the same fingerprint in a folder that has no record of the code yet.
    """
    used = {
        f"{part} {entry.name}": _digest(entry)
        for part, entry in installed_plugins()
        if _is_named(entry.name, part, config, words)
    }
    record = experiment.folder / "plugins.json"
    first = read_json(record) if record.exists() else {}
    if used.keys() - first.keys():
        write_json(record, first := used | first)
    return {name: digest for name, digest in used.items() if digest != first[name]}
