"""Stage 12: the packed models."""

import logging

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.inference.packed import AVDescription
from espnet_ext.systems.avsr.evaluation import Evaluation
from espnet_ext.systems.avsr.systems import PACKED, SYSTEMS
from espnet_ext.systems.shared.networks import pack_training
from espnet_ext.systems.shared.packing import link_best

log = logging.getLogger(__name__)


def pack_systems(evaluation: Evaluation) -> None:
    experiment, by_phase = evaluation.experiment, dict[str, str]()
    for name in filter(experiment.recipe.systems.__contains__, PACKED):
        by_phase.setdefault(SYSTEMS[name].phase, name)
    if not by_phase:
        log.info("  nothing to pack: the oracle needs more than a recording")
        return
    best = evaluation.best_on_dev(by_phase.values())
    for phase, name in by_phase.items():
        pack_training(
            experiment,
            phase,
            AVDescription,
            search=evaluation.chosen(name, CLEAN),
            streams=SYSTEMS[name].only or "both",
        )
    link_best(experiment, SYSTEMS[best].phase)
