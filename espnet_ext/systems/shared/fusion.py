"""ROVER, with the order of the systems and the way of voting chosen on dev."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import write_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, remove, write_json
from espnet_ext.pipeline.fingerprint import content, fingerprint
from espnet_ext.scoring.fusion_order import choose_fusion
from espnet_ext.scoring.rover import rover
from espnet_ext.scoring.transcripts import read_transcripts
from espnet_ext.systems.shared.evaluation import ROVER, Evaluation
from espnet_ext.systems.shared.experiment import made_by

log = logging.getLogger(__name__)


def _members(evaluation: Evaluation) -> list[str]:
    recipe = evaluation.experiment.recipe
    return list(recipe.rover.systems or recipe.systems) if recipe.rover else []


def _draws(evaluation: Evaluation, name: str) -> Iterator[tuple[str, int]]:
    return ((condition, draw) for condition, manifest in evaluation.manifests(name).items() for draw in manifest.draws)


def _files(evaluation: Evaluation, name: str, system: str) -> list[Path]:
    return [
        made_by("decode", evaluation.path(name, condition, system, draw))
        for condition, draw in _draws(evaluation, name)
    ]


def _inputs_digest(evaluation: Evaluation, name: str) -> str:
    members = _members(evaluation)
    return fingerprint(members, [content(file) for system in members for file in _files(evaluation, name, system)])


def _record(evaluation: Evaluation) -> Path:
    return evaluation.experiment.folder / ROVER / "fusion.json"


def is_fused(evaluation: Evaluation, name: str) -> bool:
    """Whether the set's fused transcripts come from today's systems."""
    stored = read_json(path)["inputs"].get(name) if (path := _record(evaluation)).exists() else None
    return bool(stored) and stored == _inputs_digest(evaluation, name)


def _choices(evaluation: Evaluation) -> dict[str, object]:
    settings = evaluation.experiment.recipe.rover
    return {"engine": settings.engine, "methods": list(settings.methods), "unit": evaluation.unit}


def outdated_fusion(evaluation: Evaluation) -> list[str]:
    """One of other transcripts is not refused, but left out of the results."""
    if not is_fused(evaluation, DEV):
        return []
    record = read_json(_record(evaluation))
    return ["the fusion"] if any(record.get(key, own) != own for key, own in _choices(evaluation).items()) else []


def fuse(evaluation: Evaluation) -> None:
    experiment, members = evaluation.experiment, _members(evaluation)
    if len(members) > 1 and (lacking := [each for each in members if each not in evaluation.scored_systems(DEV)]):
        raise UserError(f"rover.systems names {name_some(lacking)}, which this run does not decode on dev.")
    if len(members) < 2:
        for path in [experiment.folder / ROVER, *experiment.folder.glob(f"decode/*/*/{ROVER}.*.txt")]:
            remove(path)
        return
    for name in experiment.held_out_sets:
        evaluation.check(name)
    settings, unit, fold = experiment.recipe.rover, evaluation.unit, evaluation.FOLDS
    # Every condition and draw of dev counts, as one set.
    places = range(len(list(_draws(evaluation, DEV))))
    references = {f"{place} {key}": text for place in places for key, text in evaluation.references(DEV).items()}
    on_dev = {
        system: {
            f"{place} {key}": each
            for place, file in enumerate(_files(evaluation, DEV, system))
            for key, each in read_transcripts(file).items()
        }
        for system in members
    }
    fusion = choose_fusion(on_dev, references, unit, settings.methods, settings.engine, fold)
    log.info("  ROVER by %s, in the order %s", fusion.settings.method, ", ".join(fusion.order))
    sets = [name for name in experiment.held_out_sets if set(members) <= set(evaluation.scored_systems(name))]
    inputs = {name: _inputs_digest(evaluation, name) for name in sets}
    remove(experiment.folder / ROVER)
    for name in sets:
        for condition, draw in _draws(evaluation, name):
            systems = [read_transcripts(evaluation.path(name, condition, system, draw)) for system in fusion.order]
            fused = rover(systems, unit, fusion.settings, settings.engine, fold)
            write_table(evaluation.path(name, condition, ROVER, draw), fused)
    write_json(_record(evaluation), {**asdict(fusion), **_choices(evaluation), "inputs": inputs})
