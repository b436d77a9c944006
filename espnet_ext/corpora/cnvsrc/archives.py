"""Unpacking the videos of the challenge's archives where the baseline expects them. No file is ever replaced."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from espnet_ext.archives import Member, open_archive
from espnet_ext.files import read_json, remove, write_json

logger = logging.getLogger(__name__)


def unpack_cncvs(root: Path) -> None:
    for part in ("news", "speech"):
        target = root / "cncvs" / part
        for folder in (target, target.parent, root):
            for archive in sorted(folder.glob(f"{part}_part*.tar.gz")):
                unpack(archive, target)


def unpack(archive: Path, target: Path) -> None:
    """Add the archive's videos to ``target``, once. Does nothing if the archive is absent."""
    if not archive.exists():
        return
    if not os.access(archive.parent, os.W_OK):
        logger.warning("  %s is not unpacked or checked, since you cannot write to its folder", archive)
        return
    record, scratch = archive.with_name(f".{archive.name}.unpacked"), target / f".partial.{archive.name}"
    with FileLock(archive.with_name(f".{archive.name}.lock")):  # both tasks may start at once
        if _is_unpacked(archive, target, record):
            return
        logger.info("  unpacking the videos of %s into %s", archive, target)
        remove(scratch)
        try:
            with open_archive(archive, "Download it again.") as members:
                videos = _extract_new(members, scratch, target)
                for video in videos:
                    if (scratch / video).exists():
                        (target / video).parent.mkdir(parents=True, exist_ok=True)
                        (scratch / video).rename(target / video)
        finally:
            remove(scratch)
        write_json(record, {"bytes": archive.stat().st_size, "sample": videos[-1:]})


def _is_unpacked(archive: Path, target: Path, record: Path) -> bool:
    """Not if the archive has been replaced since, or its videos deleted."""
    if not record.exists():
        return False
    noted = read_json(record)
    return noted["bytes"] == archive.stat().st_size and all((target / video).exists() for video in noted["sample"])


def _extract_new(members: Iterable[Member], scratch: Path, target: Path) -> list[str]:
    """Write the videos that ``target`` lacks into ``scratch``. Returns the names of all the archive's videos."""
    videos = []
    for member in members:
        if member.name.suffix == ".mp4":
            videos.append(name := str(member.safe_name()))
            if not (target / name).exists(follow_symlinks=False):
                member.save(scratch / name)
    return videos
