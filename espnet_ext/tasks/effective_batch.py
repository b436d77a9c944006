"""The settings that size an update, apart from those that only say how a GPU gets through it."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

DEFAULT_BATCH_BINS = 1000
_KEYS = ("effective_batch_bins", "batch_bins", "valid_batch_bins", "accum_grad", "num_iters_per_epoch")
_MOST_ACCUMULATED = 128


def effective_bins(settings: Mapping[str, Any]) -> int:
    """Padded frames in an update. A config that does not state them has ESPnet's meaning of the other two keys."""
    stated = settings.get("effective_batch_bins")
    return stated or settings.get("batch_bins", DEFAULT_BATCH_BINS) * settings.get("accum_grad", 1)


def updates_per_epoch(settings: Mapping[str, Any]) -> int | None:
    iterations = settings.get("num_iters_per_epoch")
    return iterations and max(1, iterations // settings.get("accum_grad", 1))


def spellings(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The ways to ask for the same updates in ESPnet's keys. The first does not depend on how they were asked for."""
    bins, updates = effective_bins(settings), updates_per_epoch(settings)
    for valid_bins in dict.fromkeys([None, settings.get("valid_batch_bins")]):
        for steps in (each for each in range(1, _MOST_ACCUMULATED + 1) if bins % each == 0):
            values = None, bins // steps, valid_bins, steps, updates and updates * steps
            yield {**settings, **dict(zip(_KEYS, values, strict=True))}


def what_is_learnt(config: Mapping[str, Any], words: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """Equal for two trainings that differ only in how their updates are split."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    for key in _KEYS:
        parser.add_argument(f"--{key}", nargs="?")
    given, others = parser.parse_known_args(words)
    settings = {**config, **vars(given)}
    try:
        settings |= {key: int(value) for key in _KEYS if (value := settings.get(key)) is not None}
        return next(spellings(settings)), others
    except (TypeError, ValueError, ZeroDivisionError):
        return dict(config), list(words)  # the task's own parser names the mistake
