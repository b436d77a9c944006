"""Every stored format has a version, and one that this release does not know is refused by name."""

from espnet_ext.errors import UserError


def check_version(origin: object, found: object, known: int, key: str = "format_version") -> None:
    if found != known:
        raise UserError(f"{origin} has {key} {found}, and this release reads {known}. Upgrade the package.")
