"""Fingerprints decide what is redone: equal inputs and settings give an equal fingerprint."""

import hashlib
import json
from pathlib import Path
from typing import Any

Sighting = tuple[int, int] | None  # a file's size and time; None if it cannot be reached


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def content(path: Path) -> str:
    """Of a file's bytes, or of the names and bytes of a folder's files."""
    if path.is_dir():
        return fingerprint({file.name: content(file) for file in path.glob("[!.]*")})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def size_and_time(path: Path) -> Sighting:
    """Stands in for the content of recordings, which would take as long to read as to process."""
    try:
        status = path.stat()
    except OSError:
        return None  # the job that opens the file reports why
    return status.st_size, status.st_mtime_ns
