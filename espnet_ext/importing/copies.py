"""Which recordings are the same under another name: links, and copies that are equal byte for byte."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import Path

_START_BYTES = 1 << 16


def originals(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each path, one real path that stands for all its copies. Only files of equal size are opened."""
    real = {path: path.resolve() for path in set(paths)}
    groups = [sorted(set(real.values()))]
    for key in (_size, _digest_of_start, _digest):
        groups = [equal for group in groups for equal in _equal_by(key, group)]
    first = {path: group[0] for group in groups for path in group}
    return {path: first.get(target, target) for path, target in real.items()}


def _equal_by(key: Callable[[Path], Hashable], paths: list[Path]) -> list[list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        with suppress(OSError):  # a missing video is reported elsewhere
            groups[key(path)].append(path)
    return [group for group in groups.values() if len(group) > 1]


def _size(path: Path) -> Hashable:
    return path.stat().st_size or path  # two failed downloads are no copies


def _digest_of_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(_START_BYTES)).digest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
