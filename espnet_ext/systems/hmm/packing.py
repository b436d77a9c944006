"""Stage 14: each model with the grammar and the searches that did best on dev."""

import logging
from statistics import mean

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.datadir.set_names import DEV
from espnet_ext.hmm.decoder import SearchSettings
from espnet_ext.hmm.packed import Description, PackedHmm
from espnet_ext.hmm.storage import read_model, read_weigher
from espnet_ext.hmm.word_graph import WordGraph
from espnet_ext.systems.hmm.decoding_plan import systems_of
from espnet_ext.systems.hmm.decoding_record import read_record
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.hmm.systems import BASELINE, System
from espnet_ext.systems.hmm.tuning import Trials, candidates, chosen
from espnet_ext.systems.hmm.words import read_lexicon, writes_spaces
from espnet_ext.systems.shared.packing import link_best

log = logging.getLogger(__name__)


def _search(experiment: Experiment, tried: Trials, system: System) -> SearchSettings:
    """That of the clean condition, so that a packed model gives the words that the decode stage wrote there."""
    return chosen(experiment, tried, system, CLEAN)


def _search_alone(experiment: Experiment, tried: Trials, system: System) -> SearchSettings | None:
    """Of one stream. If the recipe lacks this system, the baseline's search is the nearest that was tuned."""
    tuned = [each for each in (system, system._replace(model=BASELINE)) if each in systems_of(experiment, "decode")]
    return _search(experiment, tried, tuned[0]) if tuned else None


def _dev_error_rate(experiment: Experiment, tried: Trials, system: System) -> float:
    """A packed model is not told the condition, so its one search is judged under all of dev's."""
    place = candidates(experiment, system, CLEAN).index(_search(experiment, tried, system))
    return mean(each[system.name][place].error_rate for each in tried.values())


def pack_models(experiment: Experiment) -> None:
    tried, lexicon = read_record(experiment, "decode", DEV).tried, read_lexicon(experiment)
    systems = systems_of(experiment, "decode")
    # One that reads all the model's streams comes first, so that the others can still be chosen later.
    ranked = sorted(systems, key=lambda each: (-len(each.streams), _dev_error_rate(experiment, tried, each)))
    for model in dict.fromkeys(each.model for each in ranked):
        best = next(each for each in ranked if each.model == model)
        audio, video = (_search_alone(experiment, tried, best._replace(reading=reading)) for reading in ("a", "v"))
        PackedHmm(
            Description(
                crop=experiment.recipe.crop,
                features=experiment.settings.features,
                search=_search(experiment, tried, best),
                audio_search=audio,
                video_search=video,
                spaces=writes_spaces(experiment),
            ),
            read_model(experiment.model(model)),
            lexicon,
            WordGraph.read(experiment.grammar(experiment.recipe.grammar_name(best))),
            read_weigher(experiment.weigher(model)) if best.reading == "av_dynamic" else None,
        ).write(experiment.folder / model / "packed")
        log.info("  %s/packed reads as %s", model, best.name)
    link_best(experiment, ranked[0].model)
