"""Errors that are the user's to fix, shown as one message and never as a traceback."""

from collections import Counter
from collections.abc import Iterable


class UserError(Exception):
    """Names the file or id, what was expected, and what to do."""


class ClipError(UserError):
    """One recording is unusable. A stage lists it with this reason and goes on."""


def find_repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def name_some(names: Iterable[str], most: int = 5) -> str:
    """The first few names, then a count of the rest: ``a, b, c and 12 more``."""
    listed = list(names)
    shown = ", ".join(listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most} more"
