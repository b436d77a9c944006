"""Audio-visual recognition with AV-HuBERT and PCD's prompts, tested in noise and with broken streams."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from espnet_ext.config import parse_settings
from espnet_ext.pipeline.stages import Stage, split_list
from espnet_ext.systems.avsr import decoding, distorting, packing, results, training
from espnet_ext.systems.avsr.experiment import Experiment
from espnet_ext.systems.avsr.recipe import Recipe
from espnet_ext.systems.avsr.systems import SYSTEMS
from espnet_ext.systems.shared import cropping, preparation
from espnet_ext.systems.shared.decoding import read_decode_settings
from espnet_ext.systems.shared.invocation import Invocation, exit_status
from espnet_ext.systems.shared.training import train_lm

STAGES: list[Stage[Experiment]] = [
    Stage(1, "data", "the corpus as Kaldi data folders, validated", preparation.prepare_data),
    Stage(2, "crop", "face tracking, lip crops with their sound, and a contact sheet", cropping.crop_lips),
    Stage(3, "speed", "the training examples at each speed", preparation.perturb_speed),
    Stage(4, "tokens", "characters, words or SentencePiece", training.make_tokens),
    Stage(5, "lm", "the language model, if the recipe has one", train_lm),
    Stage(6, "distort", "a seeded manifest for each held-out set and condition", distorting.write_manifests),
    Stage(7, "pretrain", "a backbone, if the config has that phase", partial(training.train_stage, "pretrain")),
    Stage(8, "adapt", "the backbone on distorted data", partial(training.train_stage, "adapt")),
    Stage(
        9, "prompts", "PCD's prompts and the control, on the frozen backbone", partial(training.train_stage, "prompts")
    ),
    Stage(10, "decode", "every system under every condition, with its search tuned on dev", decoding.decode),
    Stage(11, "score", "RESULTS.md, results.json and a plot for each set", results.score_systems),
    Stage(12, "pack", "<phase>/packed and the link 'best'", packing.pack_systems),
]
_LISTS = ("systems", "conditions", "dev_conditions")
_FOLDERS = ("noise", "train_noise")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("instead of the config's").add_argument
    add("--noise", type=Path, metavar="DIR", help="sound files for dev and test (default: babble of the set itself)")
    add("--train_noise", type=Path, metavar="DIR", help="the same for training")
    add("--systems", nargs="+", metavar="NAME", help=f"of {', '.join(SYSTEMS)}")
    add("--conditions", nargs="+", metavar="NAME", help="of the test sets, as clean babble_0db eta70_mu80")
    add("--dev_conditions", nargs="+", metavar="NAME", help="of dev, on which the search is tuned")
    add("--draws", type=int, metavar="N", help="how many seeded draws of each condition are pooled")


def read_recipe(invocation: Invocation) -> Recipe:
    """The config, with the command line's choices."""
    args, recipe = invocation.args, invocation.with_options(Recipe.read(invocation.config))
    changes: dict[str, object] = {name: split_list(words) for name in _LISTS if (words := getattr(args, name))}
    changes |= {name: folder.absolute() for name in _FOLDERS if (folder := getattr(args, name))}
    if args.draws is not None:
        changes["draws"] = args.draws
    if tokens := training.kept_tokens(recipe):
        changes["tokens"] = {"type": tokens.type}
    return parse_settings(Recipe, dict(recipe) | changes, "the options")


def _plan(recipe: Recipe) -> Iterator[str]:
    yield f"Phases: {', '.join(recipe.phases())}"
    yield f"Systems: {', '.join(recipe.systems)}"
    yield f"Conditions of dev: {', '.join(recipe.dev_conditions)}"
    yield f"Conditions of the test sets: {', '.join(recipe.conditions)}"


def run(argv: Sequence[str]) -> None:
    invocation = Invocation(argv, "avsr", __doc__, STAGES, add_options)
    experiment = invocation.experiment(Experiment, read_recipe(invocation))
    read_decode_settings(experiment)
    distorting.check_conditions(experiment)
    invocation.carry_out(experiment, _plan(experiment.recipe), training.check_configs)


if __name__ == "__main__":
    sys.exit(exit_status(run, sys.argv[1:]))
