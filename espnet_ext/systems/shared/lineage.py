"""Whether a training folder may be resumed. One with other settings or data is set aside, never deleted."""

import argparse
import logging
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.tasks.effective_batch import spellings
from espnet_ext.tasks.trainer import recover_checkpoint

FORMAT_VERSION = 1
_RECORD = "lineage.json"
# These decide how long or how fast training runs, and not what an epoch learns.
_FREE_TO_CHANGE = {
    "max_epoch",
    "patience",
    "num_workers",
    "max_cache_size",
    "valid_max_cache_size",
    "feature_cache_size",
    "log_interval",
    "log_level",
    "use_tensorboard",
    "use_matplotlib",
    "use_wandb",
}


def _fingerprints(args: argparse.Namespace, defaults: argparse.Namespace, data: str) -> list[str]:
    """This training's, and then those under which it may have been stored with another accum_grad."""
    # Only what differs from the defaults counts, so that a new option in ESPnet does not restart training.
    counted = {key: value for key, value in vars(args).items() if key not in _FREE_TO_CHANGE}
    return [
        fingerprint({key: value for key, value in each.items() if value != getattr(defaults, key)}, data)
        for each in (spellings(counted) if "effective_batch_bins" in args else [counted])
    ]


def prepare_training_folder(folder: Path, args: argparse.Namespace, defaults: argparse.Namespace, data: str) -> None:
    """Leave at ``folder`` the checkpoints of these settings and this data, if any were ever made."""
    lineage, *_ = names = _fingerprints(args, defaults, data)
    shelf = folder.with_name("earlier")
    if (folder / _RECORD).exists() and (found := read_json(folder / _RECORD)["fingerprint"]) not in names:
        logging.warning("The settings or the data have changed. The old training moves to %s", shelf / found)
        shelf.mkdir(exist_ok=True)
        folder.rename(shelf / found)
    for name in names:
        if (shelf / name).exists() and not (folder / _RECORD).exists():
            (shelf / name).rename(folder)
    write_json(folder / _RECORD, {"format_version": FORMAT_VERSION, "fingerprint": lineage})
    if (trained := recover_checkpoint(folder)) > args.max_epoch:
        raise UserError(
            f"{folder} has been trained for {trained} epochs, and max_epoch is {args.max_epoch}. "
            f"Set max_epoch to {trained} or more, or delete that folder to train again."
        )
