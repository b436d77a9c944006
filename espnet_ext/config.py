"""YAML settings in which a misspelt key is an error."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from espnet_ext.errors import UserError
from espnet_ext.files import read_text


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold 'key: value' lines.")
    return values


def parse_settings[Kind: BaseModel](kind: type[Kind], values: Any, origin: object) -> Kind:
    """Check ``values``; ``origin`` names the file or key they came from in the message."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [
            ".".join(map(str, problem["loc"]))
            + ": "
            + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, "))
            for problem in error.errors()
        ]
        raise UserError(f"{origin}: {'; '.join(problem.removeprefix(': ') for problem in problems)}.") from None


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {
        key: merged(base[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | nested
