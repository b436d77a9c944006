"""A packed model: a folder with all that decoding needs, no path, and nothing that runs when it is read.

The networks' architectures, field of view and normalisation travel inside their weight files.
"""

import shutil
from pathlib import Path
from typing import Any, Literal, get_args

from espnet_ext.config import Settings, parse_settings
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, replacing, write_json
from espnet_ext.inference.model import StreamChoice
from espnet_ext.inference.settings import SearchSettings, WhisperSearch
from espnet_ext.lips.geometry import GEOMETRY_VERSION
from espnet_ext.lips.settings import CropSettings
from espnet_ext.nets.whisper.folders import CONFIG
from espnet_ext.tasks.file_names import WEIGHTS, WHISPER_WEIGHTS
from espnet_ext.text.tokens import Tokens, TokenType
from espnet_ext.versions import check_version

FORMAT_VERSION = 1
DESCRIPTION, LM_WEIGHTS = "model.json", "lm.safetensors"


class _Header(Settings):
    format_version: int = FORMAT_VERSION
    task: str
    geometry_version: int = GEOMETRY_VERSION
    crop: CropSettings


class Description(_Header):
    """Of a lip reader."""

    task: str = "vsr"
    token_type: TokenType
    search: SearchSettings

    def stream_choices(self) -> tuple[StreamChoice, ...]:
        return ("video",)


class AVDescription(Description):
    task: str = "avsr"
    streams: StreamChoice = "both"  # what is read unless the caller chooses

    def stream_choices(self) -> tuple[StreamChoice, ...]:
        return tuple(dict.fromkeys([self.streams, *get_args(StreamChoice)]))


class BackboneDescription(_Header):
    """Of an encoder without tokens or a decoder, which only training can use."""

    task: str = "avsr_backbone"


class WhisperDescription(Settings):
    """Of a Whisper that was fine-tuned, or reads lips or slides. The defaults describe a plain one."""

    format_version: int = FORMAT_VERSION
    task: Literal["whisper"] = "whisper"
    geometry_version: int = GEOMETRY_VERSION
    crop: CropSettings | None = None  # None if it reads no lips
    language: str | None = None
    search: WhisperSearch = WhisperSearch()


_DESCRIPTIONS: dict[str, type[Description | BackboneDescription]] = {
    "vsr": Description,
    "avsr": AVDescription,
    "avsr_backbone": BackboneDescription,
}


def pack(folder: Path, description: Description, tokens: Tokens, weights: Path, lm_weights: Path) -> None:
    """The LM goes in only if the search uses it."""
    with replacing(folder) as scratch:
        scratch.mkdir()
        write_json(scratch / DESCRIPTION, description.model_dump(mode="json"))
        tokens.save(scratch)
        shutil.copyfile(weights, scratch / WEIGHTS)
        if description.search.lm_weight:
            shutil.copyfile(lm_weights, scratch / LM_WEIGHTS)


def read_description(folder: Path) -> Description:
    description = read_start(folder)
    if isinstance(description, BackboneDescription):
        raise UserError(
            f"{folder} is a pre-trained encoder with no decoder, so it cannot give words. "
            "Train it first: give it to an avsr1 recipe as --init_from."
        )
    return description


def _read_values(folder: Path) -> dict[str, Any]:
    path = folder / DESCRIPTION
    if not path.is_file() and (folder / CONFIG).is_file():  # transformers saved it
        return {"task": "whisper"}
    if not path.is_file():
        raise UserError(f"{folder} is not a packed model: it has no {DESCRIPTION}. Give a folder such as exp/best.")
    values = found if isinstance(found := read_json(path), dict) else {}
    check_version(path, values.get("format_version"), FORMAT_VERSION)
    check_version(path, values.get("geometry_version", GEOMETRY_VERSION), GEOMETRY_VERSION, "geometry_version")
    return values


def task_of(folder: Path) -> str:
    return str(_read_values(folder).get("task", "vsr"))


def read_whisper(folder: Path) -> WhisperDescription:
    """Of a packed Whisper, or of one that transformers saved."""
    if (task := task_of(folder)) != "whisper":
        raise UserError(
            f"{folder} is not a Whisper, but a model of the task {task}. "
            "Give a model of a whisper1 recipe, or a name such as openai/whisper-small."
        )
    if (folder / DESCRIPTION).is_file() and not (folder / WHISPER_WEIGHTS).is_file():
        raise UserError(f"{folder} has no {WHISPER_WEIGHTS}. Copy or pack the model again.")
    return parse_settings(WhisperDescription, _read_values(folder), folder / DESCRIPTION)


def set_search(folder: Path, search: WhisperSearch) -> None:
    write_json(folder / DESCRIPTION, read_whisper(folder).model_copy(update={"search": search}).model_dump(mode="json"))


def read_start(folder: Path) -> Description | BackboneDescription:
    """The description of any model that the training of a lip reader or an AV-HuBERT can start from."""
    if (task := task_of(folder)) not in _DESCRIPTIONS:
        raise UserError(f"{folder} is a model of the task {task}, and this needs one of a vsr1 or avsr1 recipe.")
    return parse_settings(_DESCRIPTIONS[task], _read_values(folder), folder / DESCRIPTION)
