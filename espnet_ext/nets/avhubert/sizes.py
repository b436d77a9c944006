"""Named sizes, of which a config may change any field."""

from collections.abc import Mapping
from typing import Any

from espnet_ext.config import Settings, parse_settings
from espnet_ext.errors import UserError


def parse_size[Shape: Settings](
    kind: type[Shape], sizes: Mapping[str, Mapping[str, Any]], size: str, changes: Mapping[str, Any], origin: str
) -> Shape:
    if size not in sizes:
        raise UserError(f"{origin}: size must be one of {', '.join(sizes)}, not {size}.")
    return parse_settings(kind, {**sizes[size], **changes}, origin)
