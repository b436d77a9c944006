"""Stage 12: the search of the packed models, and the link to the best."""

import logging
from statistics import mean

from espnet_ext.datadir.set_names import DEV
from espnet_ext.systems.shared.packing import link_best
from espnet_ext.systems.whisper.decoding import SetDecoding
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.models import model_folder
from espnet_ext.systems.whisper.results import score_condition
from espnet_ext.systems.whisper.searching import read_decode_settings
from espnet_ext.systems.whisper.systems import BLANK_VIDEO, UNTUNED

log = logging.getLogger(__name__)


def pack_models(experiment: Experiment) -> None:
    """Training has packed each model already, since the next phase and the decoder read it in that form."""
    trained = [each for each in experiment.recipe.compared if each.model not in (UNTUNED, BLANK_VIDEO)]
    dev = SetDecoding(experiment, DEV).written() if trained else None  # a refusal leaves the models as they are
    for phase in experiment.phases:
        from espnet_ext.inference.whisper.packing import set_decoding  # it imports torch

        set_decoding(model_folder(experiment, phase), read_decode_settings(experiment).search)
    if not dev:
        log.info("  no model was trained for use")
        return
    scores = [score_condition(dev, condition) for condition in dev.manifests]
    error_rates = {
        system: mean(each[system.name].error_rate for each in scores)
        for system in trained
        if system in dev.systems and not system.wrong
    }
    best = min(error_rates or trained, key=lambda system: error_rates.get(system, 0))  # the earlier wins a tie
    log.info("  %s is the best of the trained systems on dev", best.name)
    link_best(experiment, best.model)
