"""The link from an experiment folder to its best packed model."""

import logging
import shlex
from pathlib import Path

from espnet_ext.files import replacing
from espnet_ext.systems.shared.experiment import BaseExperiment

log = logging.getLogger(__name__)


def link_best(experiment: BaseExperiment, training: str) -> None:
    link = experiment.folder / "best"
    with replacing(link) as scratch:
        scratch.symlink_to(Path(training) / "packed")
    log.info("  to read a video: avsr transcribe VIDEO --model %s", shlex.quote(str(link)))
