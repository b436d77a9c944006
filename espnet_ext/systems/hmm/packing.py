"""Stage 14: each model with fMLLR if that was scored, and the grammar and searches that did best on dev."""

import logging
from statistics import mean

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.datadir.set_names import DEV
from espnet_ext.hmm.decoder import SearchSettings
from espnet_ext.hmm.packed import Baseline, Description, Fmllr, PackedHmm
from espnet_ext.hmm.storage import read_estimator, read_model
from espnet_ext.hmm.word_graph import WordGraph
from espnet_ext.systems.hmm.evaluation import Evaluation
from espnet_ext.systems.hmm.systems import BASELINE, System
from espnet_ext.systems.hmm.words import read_lexicon
from espnet_ext.systems.shared.packing import link_best

log = logging.getLogger(__name__)


def _search_alone(evaluation: Evaluation, system: System) -> SearchSettings | None:
    """Of one stream. If the recipe lacks this system, the baseline's search is the nearest that was tuned."""
    tuned = [each.name for each in (system, system._replace(model=BASELINE)) if each.name in evaluation.systems(DEV)]
    return evaluation.chosen(tuned[0], CLEAN) if tuned else None


def _dev_error_rate(evaluation: Evaluation, system: str) -> float:
    """A packed model is not told the condition. It has the search of clean speech, which is judged under all."""
    place = evaluation.candidates(system, CLEAN).index(evaluation.chosen(system, CLEAN))
    return mean(
        evaluation.record(DEV).tried[f"{system} {each}"][place].error_rate for each in evaluation.manifests(DEV)
    )


def _ranked(evaluation: Evaluation) -> list[System]:
    """Those that read all the streams come first, so that one can still be chosen later. Then those that adapt.

    Dev may be too like training to show what fMLLR gains on a user's speaker and noise.
    """
    experiment, systems = evaluation.experiment, [evaluation.named[name] for name in evaluation.systems(DEV)]
    if not experiment.is_version_1:
        adapted = (each for each in experiment.systems if each.adaptation != "none")
        systems += [each for each in adapted if len(each.streams) == len(experiment.widths)]  # the transforms need all

    def rank(system: System) -> tuple[int, bool, float]:
        error_rate = _dev_error_rate(evaluation.stage_with(system.name), system.name)
        return -len(system.streams), system.adaptation == "none", error_rate

    return sorted(systems, key=rank)


def _packed(evaluation: Evaluation, system: System) -> PackedHmm:
    experiment, fmllr, baseline = evaluation.experiment, None, None

    def grammar_of(own: System) -> WordGraph:
        return WordGraph.read(experiment.grammar(experiment.recipe.grammar_name(own)))

    if system.adaptation != "none":
        first_pass = evaluation.adaptation.first_pass(CLEAN)
        fmllr = Fmllr(order=system.adaptation, first_pass=first_pass, **dict(experiment.decode_settings.adaptation))
        baseline = Baseline(read_model(experiment.model(BASELINE)), grammar_of(evaluation.baseline))
    audio = video = None
    if len(experiment.widths) > 1:  # one stream of two is read without adaptation
        audio, video = (_search_alone(evaluation, system._replace(reading=each, adaptation="none")) for each in "av")
    return PackedHmm(
        Description(
            crop=experiment.recipe.crop,
            features=experiment.settings.features,
            search=evaluation.stage_with(system.name).chosen(system.name, CLEAN),
            audio_search=audio,
            video_search=video,
            spaces=evaluation.spaces,
            fmllr=fmllr,
        ),
        read_model(experiment.model(system.model)),
        read_lexicon(experiment),
        grammar_of(system),
        read_estimator(experiment.estimator(system.model)) if system.reading == "av_dynamic" else None,
        baseline,
    )


def pack_models(evaluation: Evaluation) -> None:
    ranked = _ranked(evaluation)
    for model in dict.fromkeys(each.model for each in ranked):
        best = next(each for each in ranked if each.model == model)
        _packed(evaluation, best).write(evaluation.experiment.folder / model / "packed")
        log.info("  %s/packed reads as %s", model, best.name)
    link_best(evaluation.experiment, ranked[0].model)
