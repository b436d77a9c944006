"""Stage 14: each model with the grammar and the searches that did best on dev."""

import logging
from statistics import mean

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.datadir.set_names import DEV
from espnet_ext.hmm.decoder import SearchSettings
from espnet_ext.hmm.packed import Description, PackedHmm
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


def pack_models(evaluation: Evaluation) -> None:
    experiment, systems = evaluation.experiment, [evaluation.named[name] for name in evaluation.systems(DEV)]
    # One that reads all the model's streams comes first, so that the others can still be chosen later.
    ranked = sorted(systems, key=lambda each: (-len(each.streams), _dev_error_rate(evaluation, each.name)))
    for model in dict.fromkeys(each.model for each in ranked):
        best = next(each for each in ranked if each.model == model)
        audio, video = (_search_alone(evaluation, best._replace(reading=reading)) for reading in ("a", "v"))
        PackedHmm(
            Description(
                crop=experiment.recipe.crop,
                features=experiment.settings.features,
                search=evaluation.chosen(best.name, CLEAN),
                audio_search=audio,
                video_search=video,
                spaces=evaluation.spaces,
            ),
            read_model(experiment.model(model)),
            read_lexicon(experiment),
            WordGraph.read(experiment.grammar(experiment.recipe.grammar_name(best))),
            read_estimator(experiment.estimator(model)) if best.reading == "av_dynamic" else None,
        ).write(experiment.folder / model / "packed")
        log.info("  %s/packed reads as %s", model, best.name)
    link_best(experiment, ranked[0].model)
