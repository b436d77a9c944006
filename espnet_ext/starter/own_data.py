"""A recipe for the user's own data folders."""

import logging
import shlex
from pathlib import Path
from typing import Any, Literal

import yaml

from espnet_ext.config import read_yaml
from espnet_ext.datadir.folder import read_folder
from espnet_ext.datadir.picture_kind import read_picture_kind
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError
from espnet_ext.files import read_text
from espnet_ext.starter.language import choose_units
from espnet_ext.starter.shipped import EGS, scripts

log = logging.getLogger(__name__)

Size = Literal["cpu", "paper"]
_TEMPLATE = EGS / "TEMPLATE/vsr1"
# The recipe that each config comes from. GRID's LM is built to memorise sentence lists, so mini's is taken.
_SOURCES = {
    "cpu": {"train.yaml": "grid", "lm.yaml": "mini", "decode.yaml": "grid"},
    "paper": {"train.yaml": "TEMPLATE", "lm.yaml": "TEMPLATE", "decode.yaml": "TEMPLATE"},
}
_CPU_SYSTEMS: dict[str, Any] = {"e_branchformer_64": {"encoder": "e_branchformer", "crop": 64}}
_MOUTH_VIEW = 96  # as AV-HuBERT and Auto-AVSR crop


def shows_mouths(data: Path, asked: bool) -> bool:
    kinds = {read_picture_kind(table.parent): table.parent for table in sorted(data.glob("[!.]*/video.scp"))}
    if "face" in kinds and "mouth" in kinds:
        raise UserError(
            f"{kinds['face']} has faces and {kinds['mouth']} mouths, but a recipe takes one kind. Move one."
        )
    return asked or "mouth" in kinds


def training_set(data: Path, needs_video: bool = True) -> list[Utterance]:
    for name in ("train", "dev"):
        if not (data / name / "text").exists():
            raise UserError(
                f"{data / name / 'text'} is missing. --data needs a folder with the data folders train and dev in it, "
                "as 'avsr import' makes."
            )
    return read_folder(data / "train", allow_pipes=True, needs_video=needs_video)


def network_config(data: Path, train: list[Utterance], size: Size, mouth: bool) -> dict[str, Any]:
    """The keys that vsr1 and avsr1 share."""
    unit, tokens = choose_units([utterance.text or "" for utterance in train])
    mouth = shows_mouths(data, mouth)
    log.info("Videos of %s, %s tokens, errors by %s.", "mouths" if mouth else "faces", tokens.type, unit)
    config: dict[str, Any] = {
        "unit": unit,
        "tokens": {"type": tokens.type} | ({"size": tokens.size} if tokens.size else {}),
        "crop": {"source": "mouth", "mouth_view": _MOUTH_VIEW} if mouth else {"source": "face"},
        "asr_config": "train.yaml",
        "inference_config": "decode.yaml",
    }
    if size == "cpu" and not any(utterance.words for utterance in train):  # its curriculum cuts clips at words
        config["overrides"] = {"curriculum_conf": {"phases": []}}
    return config


def format_config(config: dict[str, Any], remark: str = "") -> str:
    heading = f"# Chosen by 'avsr new' to suit the data.{remark}\n"
    if "overrides" in config:
        heading += "# The overrides switch off a curriculum that needs word times. With --word_times, remove them.\n"
    return heading + yaml.safe_dump(config, sort_keys=False, default_flow_style=None)


def recipe_for(data: Path, folder: Path, size: Size, mouth: bool) -> dict[str, str]:
    """Each file's text, by its path in ``folder``."""
    config = network_config(data, training_set(data), size, mouth)
    systems = _CPU_SYSTEMS if size == "cpu" else read_yaml(_TEMPLATE / "conf/recipe.yaml")["systems"]
    if config["crop"]["source"] == "mouth":
        systems = {name: each for name, each in systems.items() if each["crop"] <= _MOUTH_VIEW}
    log.info("Systems: %s.", ", ".join(systems))
    config |= {"lm_config": "lm.yaml", "systems": systems}
    recipe = format_config(config, " With several systems, their transcripts are also fused.")
    files = scripts(_TEMPLATE) | {"conf/recipe.yaml": recipe}
    files |= {f"conf/{name}": read_text(EGS / source / "vsr1/conf" / name) for name, source in _SOURCES[size].items()}
    return with_corpus(files, data, folder)


def with_corpus(files: dict[str, str], data: Path, folder: Path) -> dict[str, str]:
    """With a run.sh that names the data."""
    data, folder = data.resolve(), folder.resolve()
    if data.is_relative_to(folder):  # so that the two can be moved together
        corpus = '"$(dirname "$0")"/' + shlex.quote(str(data.relative_to(folder)))
    else:
        corpus = shlex.quote(str(data))
    return files | {"run.sh": files["run.sh"].replace('folders "$@"', f'folders --corpus {corpus} "$@"')}
