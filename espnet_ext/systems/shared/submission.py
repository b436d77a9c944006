"""The submit stage: for each unlabelled set, the transcripts of whatever was best on dev, as a file to upload."""

import logging

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.datadir.set_names import DEV
from espnet_ext.scoring.submission import write_submission
from espnet_ext.systems.shared.evaluation import ROVER, Evaluation
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.shared.fusion import is_fused

log = logging.getLogger(__name__)

SUMMARY = "a checked submission for each unlabelled set"


def write_submissions(evaluation: Evaluation) -> None:
    experiment = evaluation.experiment
    unlabelled = [name for name in experiment.test_sets if not experiment.references(name)]
    if not unlabelled:
        log.info("  no set is unlabelled")
    for name in unlabelled:
        evaluation.check(name)
        systems = [each for each in evaluation.scored_systems(name) if evaluation.is_usable(each)]
        if DEV in experiment.held_out_sets and experiment.references(DEV):
            fused = [ROVER] if is_fused(evaluation, DEV) and is_fused(evaluation, name) else []
            systems = [
                evaluation.best_on_dev([*fused, *(each for each in systems if each in evaluation.scored_systems(DEV))])
            ]
        if len(systems) != 1:
            log.warning("  %s: no system is best on dev, so choose one and give it to avsr submit", name)
            continue
        path, ids = experiment.folder / "submission" / f"{name}.txt", [each.id for each in experiment.utterances(name)]
        write_submission(made_by("decode", evaluation.path(name, CLEAN, systems[0], 1)), ids, f"the {name} set", path)
        track = f", on the {experiment.recipe.track} track" if hasattr(experiment.recipe, "track") else ""
        log.info("  %s: %d lines from %s%s", path, len(ids), systems[0], track)
