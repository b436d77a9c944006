"""The distort stage: a manifest for each held-out set and condition."""

import logging
from pathlib import Path

from espnet_ext.augment.distorted_set import Corruptions, Design, DistortedSet
from espnet_ext.augment.sources import NoiseFolder, Part, Sources
from espnet_ext.augment.stored_clips import StoredClips
from espnet_ext.datadir.set_names import DEV
from espnet_ext.errors import UserError, name_some
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.systems.shared.conditions import ConditionsExperiment
from espnet_ext.systems.shared.cropping import open_crops
from espnet_ext.systems.shared.experiment import made_by

log = logging.getLogger(__name__)


def noise_part(name: str) -> Part:
    return "dev" if name == DEV else "test"


def input_key(clip_id: str, corruptions: Corruptions, noise_hash: str | None) -> str:
    """Different conditions and draws that do the same to a clip share this key, and so its decoding."""
    return fingerprint(
        clip_id, [[vars(corruption), corruption.adds_sound and noise_hash] for corruption in corruptions]
    )


def _files(folder: Path | None, *parts: Part) -> set[Path]:
    return {file.resolve() for part in parts for file in NoiseFolder(folder, part).files.values()} if folder else set()


def check_conditions(experiment: ConditionsExperiment) -> None:
    """Refuse a misspelt name or a wrong noise folder before any work."""
    recipe = experiment.recipe
    for name in (*recipe.dev_conditions, *recipe.conditions):
        for distortion in recipe.condition(name):
            distortion.check_noise(recipe.noise is not None)
    tested = _files(recipe.noise, "dev", "test")
    trained_on = _files(recipe.train_noise, "train")
    if shared := sorted(map(str, tested & trained_on)):
        raise UserError(
            f"Training and the tests would hear the same noise: {name_some(shared)}. "
            "Give --noise and --train_noise different files, or one folder with train, dev and test subfolders."
        )


def current_designs(experiment: ConditionsExperiment, name: str) -> tuple[dict[str, Design], Sources]:
    recipe = experiment.recipe
    store = open_crops(experiment.crops(name), [each.id for each in experiment.utterances(name)])
    sources = Sources(StoredClips(store).donors, NoiseFolder(recipe.noise, noise_part(name)) if recipe.noise else None)
    draws = range(1, recipe.draws + 1)
    designs = {
        condition: Design.of(recipe.condition(condition), recipe.seed, draws, sources)
        for condition in experiment.conditions(name)
    }
    return designs, sources


def write_manifests(experiment: ConditionsExperiment) -> None:
    """One that has today's design is kept, so a test set outlasts any change in NumPy's generators."""
    for name in experiment.held_out_sets:
        designs, sources = current_designs(experiment, name)
        for condition, design in designs.items():
            path = experiment.distortions(name, condition)
            if not path.exists() or DistortedSet.read(path).design != design:
                DistortedSet.draw(design, sources).write(path)
        noise = sources.noise.folder if sources.noise else "the set's other utterances"
        is_noisy = any(design.noise_hash for design in designs.values())
        log.info("  %s: %d conditions%s", name, len(designs), f", with noise from {noise}" if is_noisy else "")


def read_manifests(experiment: ConditionsExperiment, name: str) -> dict[str, DistortedSet]:
    """By condition, provided that they are what the recipe asks for today."""
    manifests = {}
    for condition, design in current_designs(experiment, name)[0].items():
        path = made_by("distort", experiment.distortions(name, condition))
        manifests[condition] = DistortedSet.read(path)
        if changed := [key for key, value in design if value != getattr(manifests[condition].design, key)]:
            raise UserError(
                f"{path} differs from this run in {', '.join(changed)}. "
                "Give the options that it was made with, such as --noise, or run --stage distort."
            )
    return manifests
