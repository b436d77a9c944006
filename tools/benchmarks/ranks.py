"""How much of the GPUs' work a recipe's batches spend on real frames, counted from clip lengths. No GPU is used.

Every rank is charged, at each step, for the largest padded batch of any rank. The time of a step is taken to be in
proportion to its frames, and communication is not counted.
"""

import argparse
import csv
import json
import shlex
from pathlib import Path
from statistics import fmean
from typing import Any

from side_by_side import run

from espnet_ext.augment.curriculum import Curriculum, Example
from espnet_ext.augment.speed import perturbed_length
from espnet_ext.config import parse_settings
from espnet_ext.files import read_text
from espnet_ext.systems.vsr.recipe import load_recipe, training_config
from espnet_ext.tasks.arguments import parse_arguments
from espnet_ext.tasks.batching import padded_frames
from espnet_ext.tasks.effective_batch import effective_bins
from espnet_ext.tasks.epochs import Epochs
from espnet_ext.tasks.vsr import VSRTask

RECIPE = Path(__file__).absolute().parents[2] / "egs2/cnvsrc/vsr1/conf/recipe.yaml"


def count(epochs: Epochs, epoch: int) -> dict[str, Any]:
    updates = epochs.updates(epoch)
    steps = [step for update in updates for step in epochs.steps(update)]
    real = sum(example.frames for update in updates for example in update)
    slowest = [max(map(padded_frames, step)) for step in steps]
    return {
        "ranks": epochs.ranks,
        "useful_percent": round(100 * real / (epochs.ranks * sum(slowest)), 1),
        "largest_batch": max(slowest),
        "clips_a_batch": round(fmean(len(batch) for step in steps for batch in step), 1),
        "steps_an_update": round(len(steps) / len(updates), 1),
        "frames_an_update": round(real / len(updates)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "lists", type=Path, nargs="+", help="the CNVSRC baseline's CSV files: frames are the third field"
    )
    parser.add_argument("--config", type=Path, default=RECIPE)
    parser.add_argument("--system", default="M3")
    parser.add_argument("--asr_args", default="", help="changes to the config, as in run.sh")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 8, 32])
    parser.add_argument("--epoch", type=int, help="of the curriculum (default: the last)")
    args = parser.parse_args()
    recipe = load_recipe(args.config)
    system = recipe.systems[args.system]
    config = parse_arguments(VSRTask, training_config(recipe, system), shlex.split(args.asr_args), "--asr_args")
    lengths = [int(row[2]) for path in args.lists for row in csv.reader(read_text(path).splitlines()) if row]
    speeds = recipe.speeds if system.speed_perturbation else [1.0]
    clips = [Example("", "", speed, 0, perturbed_length(frames, speed), "") for frames in lengths for speed in speeds]
    for ranks in args.ranks:
        epochs = Epochs(
            dataset=None,
            clips=clips,
            fits=lambda _: True,
            curriculum=parse_settings(Curriculum, config.curriculum_conf, args.config),
            update_frames=effective_bins(vars(config)),
            batch_frames=config.batch_bins,
            shuffle=True,
            seed=config.seed,
            multiple=config.effective_batch_multiple,
            ranks=ranks,
        )
        print(json.dumps(count(epochs, args.epoch or config.max_epoch)))


if __name__ == "__main__":
    run(main)
