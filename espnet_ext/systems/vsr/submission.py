"""Stage 11: for each unlabelled set, the transcripts of whatever was best on dev, as a file to upload."""

import logging

from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import read_table
from espnet_ext.scoring.errors import score
from espnet_ext.scoring.submission import write_submission
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.vsr.experiment import Experiment
from espnet_ext.systems.vsr.fusion import ROVER, is_fused
from espnet_ext.systems.vsr.results import best_on_dev

log = logging.getLogger(__name__)


def _dev_errors(experiment: Experiment, system: str) -> int:
    hypotheses = read_table(made_by("decode", experiment.hypotheses(system, DEV)))
    return score(experiment.references(DEV), hypotheses, experiment.recipe.unit).errors


def write_submissions(experiment: Experiment) -> None:
    unlabelled = [name for name in experiment.test_sets if not experiment.references(name)]
    if not unlabelled:
        log.info("  no set is unlabelled")
    for name in unlabelled:
        fused = [ROVER] if is_fused(experiment, DEV) and is_fused(experiment, name) else []
        system = min([*fused, best_on_dev(experiment)], key=lambda each: _dev_errors(experiment, each))
        path = experiment.folder / "submission" / f"{name}.txt"
        ids = [each.id for each in experiment.utterances(name)]
        write_submission(made_by("decode", experiment.hypotheses(system, name)), ids, f"the {name} set", path)
        log.info("  %s: %d lines from %s, on the %s track", path, len(ids), system, experiment.recipe.track)
