"""A packed model: a folder with all that decoding needs, no path, and nothing that runs when it is read.

The networks' architectures, field of view and normalisation travel inside their weight files.
"""

import shutil
from pathlib import Path
from typing import Literal, get_args

from espnet_ext.config import Settings, parse_settings
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, replacing, write_json
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.lips.geometry import GEOMETRY_VERSION
from espnet_ext.lips.settings import CropSettings
from espnet_ext.text.tokens import Tokens, TokenType

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, LM_WEIGHTS = "model.json", "model.safetensors", "lm.safetensors"
StreamChoice = Literal["audio", "video", "both"]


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

    def choose_streams(self, wanted: StreamChoice | None) -> StreamChoice:
        if wanted not in (None, "video"):
            raise UserError(f"This model reads only lips, so it cannot read {wanted}. Use a model of an avsr1 recipe.")
        return "video"


class AVDescription(Description):
    task: str = "avsr"
    streams: StreamChoice = "both"  # what is read unless the caller chooses

    def choose_streams(self, wanted: StreamChoice | None) -> StreamChoice:
        if wanted not in (None, *get_args(StreamChoice)):
            raise UserError(f"The streams must be audio, video or both, not {wanted}.")
        return wanted or self.streams


class BackboneDescription(_Header):
    """Of an encoder without tokens or a decoder, which only training can use."""

    task: str = "avsr_backbone"


_DESCRIPTIONS: tuple[type[Description | BackboneDescription], ...] = (Description, AVDescription, BackboneDescription)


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


def read_start(folder: Path) -> Description | BackboneDescription:
    """The description of any model that training can start from."""
    path = folder / DESCRIPTION
    if not path.is_file():
        raise UserError(f"{folder} is not a packed model: it has no {DESCRIPTION}. Give a folder such as exp/best.")
    values = read_json(path)
    for key, known in (("format_version", FORMAT_VERSION), ("geometry_version", GEOMETRY_VERSION)):
        found = values.get(key) if isinstance(values, dict) else None
        if found != known:
            raise UserError(f"{path} has {key} {found}, and this release reads {known}. Upgrade the package.")
    task = values.get("task", "vsr")
    for kind in _DESCRIPTIONS:
        if kind.model_fields["task"].default == task:
            return parse_settings(kind, values, path)
    raise UserError(f"{path} has the task {task}, which this release does not know. Upgrade the package.")
