"""YAML settings in which a misspelt or repeated key is an error."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from espnet_ext.errors import UserError, find_repeated, name_some
from espnet_ext.files import read_text


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Loader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in lines:
                    raise yaml.YAMLError(
                        f"the key {key.value} is on line {lines[key.value]} and again on line "
                        f"{key.start_mark.line + 1}. Keep one."
                    )
                lines[key.value] = key.start_mark.line + 1
        return node


def parse_yaml(text: str, origin: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise UserError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def once_each(names: Iterable[str]) -> tuple[str, ...]:
    """For a validator. The second of two equal names was most likely meant to be another."""
    listed = tuple(names)
    if repeated := find_repeated(listed):
        raise ValueError(f"{name_some(repeated)} is named more than once")
    return listed


def read_yaml(path: Path) -> dict[str, Any]:
    values = parse_yaml(read_text(path), path)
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
