"""Stage 12: each packed model's search and use of slides, and the link to the best."""

import logging

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.datadir.set_names import DEV
from espnet_ext.inference.packed import set_search
from espnet_ext.systems.shared.packing import link_best
from espnet_ext.systems.whisper.evaluation import Evaluation
from espnet_ext.systems.whisper.models import model_folder
from espnet_ext.systems.whisper.systems import UNTUNED, System

log = logging.getLogger(__name__)


def pack_models(evaluation: Evaluation) -> None:
    """Training has packed each model already, since the next phase and the decoder read it in that form."""
    experiment = evaluation.experiment
    trained = [each for each in experiment.recipe.compared if each.model != UNTUNED and evaluation.is_usable(each.name)]
    scored = [each for each in trained if each.name in evaluation.systems(DEV)]
    winners = {
        model: System.named(evaluation.best_on_dev(each.name for each in scored if each.model == model))
        for model in dict.fromkeys(each.model for each in scored)
    }
    for phase in experiment.phases:
        winner = winners.get(phase, System(phase))
        beat_slides = not winner.texts and any(each.texts for each in scored if each.model == phase)
        changes = {"script": evaluation.script(DEV), "wants_slides": not beat_slides}
        set_search(model_folder(experiment, phase), evaluation.chosen(winner.name, CLEAN).model_copy(update=changes))
    if not trained:
        log.info("  no model was trained for use")
        return
    best = System.named(evaluation.best_on_dev(each.name for each in scored)) if scored else trained[0]
    log.info("  %s is the best of the trained systems on dev", best.name)
    link_best(experiment, best.model)
