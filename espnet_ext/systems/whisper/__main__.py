"""Whisper that also reads lips and slides (LiPS-AVSR)."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from espnet_ext.config import parse_settings
from espnet_ext.pipeline.stages import Stage
from espnet_ext.systems.shared import cropping, distorting, submission
from espnet_ext.systems.shared.conditions import add_condition_options, chosen_conditions
from espnet_ext.systems.shared.examples import outdated_examples
from espnet_ext.systems.shared.invocation import Invocation, exit_status
from espnet_ext.systems.shared.preparation import data_stage
from espnet_ext.systems.whisper import packing, preparation, results, slide_reading, training
from espnet_ext.systems.whisper.evaluation import Evaluation, read_decode_settings
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.recipe import Recipe, name_or_folder, unit_of
from espnet_ext.systems.whisper.systems import GRAMMAR

_stage = Evaluation.stage_of
STAGES: list[Stage[Experiment]] = [
    data_stage(preparation.prepare_data),
    cropping.crop_stage("the sound, lip crops wherever there is a face, and a contact sheet"),
    Stage(3, "slides", "each slide's text and picture keywords, as files to correct", slide_reading.read_slides),
    Stage(4, "speed", "the training examples at each speed", preparation.list_examples, outdated_examples),
    Stage(5, "distort", "a seeded manifest for each held-out set and condition", distorting.write_manifests),
    Stage(
        6,
        "standins",
        "a video encoder or a random Whisper, if the recipe makes its own",
        training.make_stand_ins,
        training.outdated_stand_ins,
    ),
    training.training_stage(7, "audio", "all of Whisper, on the sound"),
    training.training_stage(8, "lips", "gated layers on the lips and on blank video, and dual use"),
    training.training_stage(9, "terms", "the slide encoder"),
    Stage(10, "decode", "every system under every condition", _stage(Evaluation.decode)),
    Stage(11, "score", "RESULTS.md and results.json", _stage(results.Results.publish)),
    Stage(12, "pack", "<model>/packed with its search, and the link 'best'", _stage(packing.pack_models)),
    Stage(13, "submit", submission.SUMMARY, _stage(submission.write_submissions)),
]
_NOT_TAKEN = dict.fromkeys(("--lm_args", "--lm_config"), "it has no language model apart from Whisper")


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("instead of the config's")
    add = group.add_argument
    add("--whisper", metavar="NAME", help="a hub name, as openai/whisper-small, or a folder")
    add("--language", metavar="CODE", help="of the speech, as zh or en")
    add("--video_encoder", type=Path, metavar="FOLDER", help="a packed avsr1 or vsr1 model, or a converted AV-HuBERT")
    add("--ocr_models", type=Path, metavar="DIR", help="PaddleOCR's models, if its hub is not to be used")
    add("--keyword_model", metavar="NAME", help="the vision-language model that names what a slide shows")
    add(
        "--trust_remote_code", metavar="NAME", help="that model's name again, to let it run the code that comes with it"
    )
    add_condition_options(group, f"each {GRAMMAR}")


def read_recipe(invocation: Invocation) -> Recipe:
    """The config, with the command line's choices."""
    args, recipe = invocation.args, invocation.with_options(Recipe.read(invocation.config))
    slides = {
        "ocr_models": args.ocr_models and args.ocr_models.absolute(),
        "keyword_model": name_or_folder(args.keyword_model or "", Path()),
        "trust_remote_code": name_or_folder(args.trust_remote_code or "", Path()),
    }
    changes = {
        "whisper": name_or_folder(args.whisper or "", Path()),
        "language": args.language,
        "unit": args.language not in (None, recipe.language) and unit_of(args.language),
        "video_encoder": args.video_encoder and args.video_encoder.absolute(),
        "slides": dict(recipe.slides) | {key: value for key, value in slides.items() if value},
    }
    given = {key: value for key, value in changes.items() if value}
    return parse_settings(Recipe, dict(recipe) | given | chosen_conditions(args), "the options")


def _plan(experiment: Experiment) -> Iterator[str]:
    recipe = experiment.recipe
    yield f"Whisper: {recipe.whisper or 'random'}"
    yield f"Trainings: {', '.join(experiment.phases) or 'none'}"
    yield f"Systems: {', '.join(recipe.systems)}"
    yield f"Conditions of dev: {', '.join(recipe.dev_conditions)}"
    yield f"Conditions of the test sets: {', '.join(recipe.conditions)}"


def run(argv: Sequence[str]) -> None:
    invocation = Invocation(argv, "whisper", __doc__, STAGES, add_options, _NOT_TAKEN)
    experiment = invocation.experiment(Experiment, read_recipe(invocation))
    read_decode_settings(experiment)
    distorting.check_conditions(experiment)
    invocation.carry_out(experiment, _plan(experiment), training.check_configs)


if __name__ == "__main__":
    sys.exit(exit_status(run, sys.argv[1:]))
