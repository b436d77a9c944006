"""What a decode stage needs to know before it plans its jobs."""

import logging
from functools import cache
from pathlib import Path

from espnet_ext.config import parse_settings, read_yaml
from espnet_ext.errors import UserError
from espnet_ext.files import read_json
from espnet_ext.inference.settings import DecodeSettings, SearchSettings
from espnet_ext.pipeline.fingerprint import content, fingerprint, size_and_time
from espnet_ext.systems.shared.experiment import BaseExperiment, made_by
from espnet_ext.systems.shared.plugin_code import EDITS_FILE

log = logging.getLogger(__name__)


def read_decode_settings(experiment: BaseExperiment) -> DecodeSettings:
    path = experiment.recipe.inference_config
    return parse_settings(DecodeSettings, read_yaml(path), path)


def lm_weights(experiment: BaseExperiment) -> Path | None:
    """There are none if the recipe has no LM, or if its stage has always been skipped."""
    if experiment.recipe.lm_config and experiment.weights("lm").parent.exists():
        return made_by("lm", experiment.weights("lm"))
    return None


@cache
def _weights_digest(path: Path, _size_and_time: object) -> str:
    """Hundreds of MB at the paper's size, so a file is read again only when it has changed."""
    return content(path)


def digest_networks(weights: Path, lm: Path | None, tokens: Path) -> str:
    """An edit to a plugin may change how it decodes, and yet train the same weights."""
    networks = (each and _weights_digest(each, size_and_time(each)) for each in (weights, lm))
    edits = weights.with_name(EDITS_FILE)
    return fingerprint(*networks, content(tokens), *([content(edits)] if edits.exists() else []))


def search_candidates(experiment: BaseExperiment) -> list[SearchSettings]:
    return read_decode_settings(experiment).candidates(has_lm=lm_weights(experiment) is not None)


def warn_of_skipped_lm(experiment: BaseExperiment) -> None:
    if experiment.recipe.lm_config and not lm_weights(experiment):
        log.warning("  decoding without an LM, since its stage has not been run")


def check_crop_settings(experiment: BaseExperiment, training: str, name: str) -> None:
    trained_on = read_json(experiment.weights(training).with_name("crop.json"))
    if trained_on != read_json(made_by("crop", experiment.crops(name) / "settings.json")):
        raise UserError(f"{training} was trained on crops with other settings than those of {name}. Run --stage crop.")
