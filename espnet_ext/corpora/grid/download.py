"""Fetching and unpacking a corpus's zip archives, so that a killed run carries on where it stopped."""

import logging
import zipfile
from pathlib import Path

from filelock import FileLock

from espnet_ext.archives import open_archive
from espnet_ext.downloads import download
from espnet_ext.errors import UserError
from espnet_ext.files import replacing

logger = logging.getLogger(__name__)


def fetch_folder(url: str, folder: Path) -> None:
    """Make ``folder`` from the folder of that name in a zip archive, unless it is already there.

    An archive that lies beside it as ``<folder>.zip`` is used instead of the URL, and kept.
    """
    if folder.is_dir():
        return
    archive = folder.with_name(f"{folder.name}.zip")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Runs with different experiment folders share their downloads.
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if folder.is_dir():
                return
            if archive.exists():
                _unzip(archive, folder)
            else:
                _download(url, archive)
                _unzip(archive, folder)
                archive.unlink()
    except OSError as error:
        raise UserError(
            f"Cannot write {folder}: {error.strerror}. Make room or allow writing there, then run the command again."
        ) from None


def _download(url: str, archive: Path) -> None:
    # Not `replacing`, which discards its scratch file: these bytes are what the next run carries on from.
    partial = archive.with_name(f".partial.{archive.name}")
    logger.info("Downloading %s", url)
    advice = (
        "Run the same command again to carry on from where it stopped. "
        f"Or fetch the file another way and save it as {archive}, or give an unpacked copy with --corpus DIR."
    )
    download(url, partial, advice)
    if not zipfile.is_zipfile(partial):
        partial.unlink()
        raise UserError(
            f"{url} did not send a zip archive; a proxy's login page is a common cause. "
            f"Run the same command again, or fetch the file another way and save it as {archive}."
        )
    partial.replace(archive)


def _unzip(archive: Path, folder: Path) -> None:
    logger.info("Unpacking %s", archive)
    again = "Delete it and run the same command again."
    with open_archive(archive, again) as members, replacing(folder) as scratch:
        for member in members:
            if member.safe_name().parent.is_relative_to(folder.name):  # not __MACOSX, for one
                member.save(scratch / member.name.relative_to(folder.name))
        if not scratch.is_dir():
            raise UserError(f"{archive} should hold a folder {folder.name}/ but does not. {again}")
