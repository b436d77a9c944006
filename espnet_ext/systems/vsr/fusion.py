"""Stage 8: ROVER, with the order of the systems and the way of voting chosen on dev."""

import logging
from dataclasses import asdict

from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import write_table
from espnet_ext.files import read_json, remove, replacing, write_json
from espnet_ext.pipeline.fingerprint import content, fingerprint
from espnet_ext.scoring.fusion_order import choose_fusion
from espnet_ext.scoring.rover import rover
from espnet_ext.scoring.transcripts import Transcript, read_transcripts
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.vsr.experiment import Experiment

log = logging.getLogger(__name__)

ROVER = "rover"


def _members(experiment: Experiment) -> list[str]:
    return list(experiment.recipe.rover.systems or experiment.recipe.systems)


def _inputs_digest(experiment: Experiment, name: str) -> str:
    files = [made_by("decode", experiment.hypotheses(system, name)) for system in _members(experiment)]
    return fingerprint(_members(experiment), list(map(content, files)))


def is_fused(experiment: Experiment, name: str) -> bool:
    """Whether the set's fused transcript comes from today's systems."""
    record = experiment.folder / ROVER / "fusion.json"
    return record.exists() and read_json(record)["inputs"].get(name) == _inputs_digest(experiment, name)


def _choices(experiment: Experiment) -> dict[str, object]:
    settings = experiment.recipe.rover
    return {"engine": settings.engine, "methods": list(settings.methods), "unit": experiment.recipe.unit}


def outdated_fusion(experiment: Experiment) -> list[str]:
    """One of other transcripts is not refused, but left out of the results."""
    if not is_fused(experiment, DEV):
        return []
    record = read_json(experiment.folder / ROVER / "fusion.json")
    return ["the fusion"] if any(record.get(key, own) != own for key, own in _choices(experiment).items()) else []


def fuse(experiment: Experiment) -> None:
    members, unit, settings = _members(experiment), experiment.recipe.unit, experiment.recipe.rover
    folder = experiment.folder / ROVER
    if len(members) < 2:
        remove(folder)
        log.info("  one system: nothing to fuse")
        return

    def read(system: str, name: str) -> dict[str, Transcript]:
        return read_transcripts(made_by("decode", experiment.hypotheses(system, name)))

    on_dev = {system: read(system, DEV) for system in members}
    fusion = choose_fusion(on_dev, experiment.references(DEV), unit, settings.methods, settings.engine)
    log.info("  by %s, in the order %s", fusion.settings.method, ", ".join(fusion.order))
    sets = (DEV, *experiment.test_sets)
    with replacing(folder) as scratch:
        for name in sets:
            fused = rover([read(system, name) for system in fusion.order], unit, fusion.settings, settings.engine)
            write_table(scratch / experiment.hypotheses(ROVER, name).relative_to(folder), fused)
        inputs = {name: _inputs_digest(experiment, name) for name in sets}
        write_json(scratch / "fusion.json", {**asdict(fusion), **_choices(experiment), "inputs": inputs})
