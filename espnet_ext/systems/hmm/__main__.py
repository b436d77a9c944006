"""A multi-stream HMM of sound and lips, with joint MPE and fMPE, fMLLR, and weights that follow reliability."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from espnet_ext.config import parse_settings
from espnet_ext.hmm.grammars import is_builtin
from espnet_ext.pipeline.stages import Stage
from espnet_ext.systems.hmm import aligning, observing, packing, results, training, weighing, words
from espnet_ext.systems.hmm.evaluation import Evaluation
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.hmm.recipe import Grammar, Recipe
from espnet_ext.systems.shared import cropping, distorting, preparation, submission
from espnet_ext.systems.shared.conditions import add_condition_options, chosen_conditions
from espnet_ext.systems.shared.invocation import Invocation, exit_status

_stage = Evaluation.stage_of
STAGES: list[Stage[Experiment]] = [
    preparation.data_stage(),
    cropping.crop_stage("face tracking, lip crops with their sound, and a contact sheet"),
    Stage(3, "words", "the lexicon and the grammars", words.prepare_words),
    Stage(
        4,
        "features",
        "MFCCs and the lips' DCT, for the training clips and their noisy copies",
        observing.extract_features,
    ),
    Stage(5, "distort", "a seeded manifest for each held-out set and condition", distorting.write_manifests),
    Stage(6, "ml", "the baseline: a flat start, LDA, MLLT, the tree and the mixtures", training.train_baseline),
    Stage(7, "align", "word times for every labelled set", aligning.align_sets),
    Stage(
        8,
        "mpe",
        "each stream alone, the video given the audio, and jointly",
        partial(training.train_discriminatively, "mpe"),
    ),
    Stage(9, "fmpe", "the same three for the features", partial(training.train_discriminatively, "fmpe")),
    Stage(10, "weigh", "the estimate of each stream's reliability", weighing.fit_estimators),
    Stage(11, "decode", "every unadapted system, with its search tuned on dev", _stage(Evaluation.decode)),
    Stage(12, "adapt", "the same with unsupervised fMLLR for each speaker", _stage(Evaluation.adapt)),
    Stage(13, "score", "RESULTS.md and results.json", _stage(results.Results.publish)),
    Stage(14, "pack", "<model>/packed and the link 'best'", _stage(packing.pack_models)),
    Stage(15, "submit", submission.SUMMARY, _stage(submission.write_submissions)),
]
_NOT_TAKEN = {
    **dict.fromkeys(("--ngpu", "--num_nodes"), "an HMM trains on CPUs, in --nj jobs"),
    **dict.fromkeys(("--lm_args", "--lm_config"), "its language model is the --grammar"),
    **dict.fromkeys(("--init_from", "--word_times"), "an HMM trains from a flat start, and finds its own word times"),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("instead of the config's")
    group.add_argument("--lexicon", type=Path, metavar="FILE", help="a word and its phones on each line")
    group.add_argument(
        "--grammar", metavar="SOURCE", help="loop, unigram, bigram, trigram, or an ARPA, JSGF or OpenFst file"
    )
    add_condition_options(group, "as ml_a ml_av mpe_j_av fmllr_mpe_j_av mpe_j_av_dynamic")


def read_recipe(invocation: Invocation) -> Recipe:
    """The config, with the command line's choices."""
    args = invocation.args
    recipe, changes = invocation.with_options(Recipe.read(invocation.config)), chosen_conditions(args)
    if args.lexicon:
        changes["lexicon"] = invocation.find(args.lexicon)
    if args.grammar:
        source = args.grammar if is_builtin(args.grammar) else str(invocation.find(Path(args.grammar)))
        changes["grammars"] = {"given": Grammar(source=source)}
    return parse_settings(Recipe, dict(recipe) | changes, "the options")


def _plan(recipe: Recipe) -> Iterator[str]:
    yield f"Lexicon: {recipe.lexicon or 'spelled'}"
    yield f"Grammars: {', '.join(each.source for each in recipe.grammars.values())}"
    yield f"Systems: {', '.join(recipe.systems)}"
    yield f"Conditions of dev: {', '.join(recipe.dev_conditions)}"
    yield f"Conditions of the test sets: {', '.join(recipe.conditions)}"


def _check_configs(experiment: Experiment) -> None:
    _ = experiment.decode_settings
    for distortion in experiment.settings.noisy_copies:
        distortion.check_noise(experiment.recipe.train_noise is not None)


def run(argv: Sequence[str]) -> None:
    invocation = Invocation(argv, "hmm", __doc__, STAGES, add_options, _NOT_TAKEN)
    experiment = invocation.experiment(Experiment, read_recipe(invocation))
    _check_configs(experiment)
    distorting.check_conditions(experiment)
    words.check_given_files(experiment)
    invocation.carry_out(experiment, _plan(experiment.recipe), _check_configs)


if __name__ == "__main__":
    sys.exit(exit_status(run, sys.argv[1:]))
