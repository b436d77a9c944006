"""ESPnet's trainer, made safe to kill while it saves, and given the same updates on any number of GPUs."""

import argparse
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from espnet2.train.distributed_utils import DistributedOption
from espnet2.train.trainer import Trainer, TrainerOptions

from espnet_ext.errors import UserError
from espnet_ext.files import replacing
from espnet_ext.progress import report_progress
from espnet_ext.tasks.accumulation import Accumulation, MixedPrecision
from espnet_ext.tasks.batch_norm import synchronise_batch_norm

CHECKPOINT, PREVIOUS = "checkpoint.pth", "checkpoint.previous.pth"


def _saved_epoch(checkpoint: Path) -> int | None:
    """The epoch of a checkpoint whose save ran to its end."""
    # torch writes a zip file, whose directory comes last; the epoch's own weights follow the checkpoint.
    if not zipfile.is_zipfile(checkpoint):
        return None
    epoch = torch.load(checkpoint, map_location="cpu", weights_only=True, mmap=True)["reporter"]["epoch"]
    return epoch if zipfile.is_zipfile(checkpoint.with_name(f"{epoch}epoch.pth")) else None


def recover_checkpoint(folder: Path) -> int:
    """Leave the last whole checkpoint where ESPnet resumes from, and return its epoch (0 if there is none)."""
    if epoch := _saved_epoch(folder / CHECKPOINT):
        return epoch
    (folder / CHECKPOINT).unlink(missing_ok=True)
    if epoch := _saved_epoch(folder / PREVIOUS):
        with replacing(folder / CHECKPOINT) as scratch:
            shutil.copyfile(folder / PREVIOUS, scratch)
    return epoch or 0


class SafeTrainer(Trainer):
    """ESPnet overwrites its only checkpoint in place. This moves it out of the way before each epoch."""

    @classmethod
    def run(cls, *, trainer_options: TrainerOptions, distributed_option: DistributedOption, **parts: Any) -> None:
        folder = Path(trainer_options.output_dir)
        if not distributed_option.dist_rank:
            recover_checkpoint(folder)
        if distributed_option.distributed:
            synchronise_batch_norm(parts["model"], on_gpu=trainer_options.ngpu > 0)
            torch.distributed.barrier()
        super().run(trainer_options=trainer_options, distributed_option=distributed_option, **parts)
        if not distributed_option.dist_rank:  # another rank gets here while the first is still saving
            (folder / PREVIOUS).unlink(missing_ok=True)

    @staticmethod
    def resume(*, checkpoint: Path, scaler: torch.GradScaler | None, **parts: Any) -> None:
        """Without a GPU, use_amp saves an empty state of the scaler, which a GPU's would refuse."""
        if scaler and not torch.load(checkpoint, map_location="cpu", weights_only=True, mmap=True)["scaler"]:
            scaler = None
        Trainer.resume(checkpoint=checkpoint, scaler=scaler, **parts)

    @classmethod
    def _stand_in(cls, options: TrainerOptions, parts: dict[str, Any]) -> Any:
        """What ESPnet's loop calls in place of the model."""
        return MixedPrecision(parts["model"], enabled=options.use_amp and options.ngpu > 0)

    @classmethod
    def validate_one_epoch(cls, **parts: Any) -> None:
        super().validate_one_epoch(**parts | {"model": cls._stand_in(parts["options"], parts)})

    @classmethod
    def train_one_epoch(cls, *, options: TrainerOptions, distributed_option: DistributedOption, **parts: Any) -> bool:
        parts["model"] = cls._stand_in(options, parts)
        if not distributed_option.dist_rank:
            report_progress(parts["reporter"].get_epoch() - 1, options.max_epoch, "epochs")
        if super().train_one_epoch(options=options, distributed_option=distributed_option, **parts):
            # ESPnet would stop here and report success.
            raise UserError("No step of this epoch had a finite gradient. Lower the learning rate.")
        checkpoint = Path(options.output_dir) / CHECKPOINT
        if not distributed_option.dist_rank and checkpoint.exists():
            checkpoint.replace(checkpoint.with_name(PREVIOUS))
        return False


class ClipTrainer(SafeTrainer):
    """For the tasks whose batches come from ``Epochs``."""

    @classmethod
    def build_options(cls, args: argparse.Namespace) -> TrainerOptions:
        return replace(super().build_options(args), accum_grad=1)

    @classmethod
    def _stand_in(cls, options: TrainerOptions, parts: dict[str, Any]) -> Accumulation:
        return Accumulation(super()._stand_in(options, parts), "cuda" if options.ngpu else "cpu", parts.get("scaler"))
