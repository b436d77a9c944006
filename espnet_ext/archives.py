"""Reading the plain files of a zip or tar archive. Their checksums are verified on the way."""

import gzip
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from tqdm import tqdm

from espnet_ext.errors import UserError

_BLOCK_BYTES = 1 << 20
# RuntimeError is zipfile's for a password or an unknown compression.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


class _UnsafeName(Exception):
    pass


@dataclass(frozen=True)
class Member:
    name: PurePosixPath
    size: int
    open: Callable[[], Any]
    modified: float | None = None  # a zip's times have no zone, so they are not kept

    def safe_name(self) -> PurePosixPath:
        """The name, if it can be joined to a folder without leaving it."""
        if self.name.is_absolute() or ".." in self.name.parts:
            raise _UnsafeName(self.name)
        return self.name

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.open() as packed, path.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked, _BLOCK_BYTES)
        if self.modified is not None:
            os.utime(path, (self.modified, self.modified))


@contextmanager
def open_archive(archive: Path, advice: str, origin: object = None) -> Iterator[Iterator[Member]]:
    """Save each member before taking the next. Only after the last is the archive known to be whole.

    The format is told from the content. Messages call the archive ``origin``, and end in ``advice`` if it is at fault.
    """
    origin = origin or archive
    try:
        read = _tar_members if tarfile.is_tarfile(archive) else _zip_members if zipfile.is_zipfile(archive) else None
        if read is None:
            raise UserError(f"{origin} is damaged (not a whole zip or tar archive). {advice}")
        size = archive.stat().st_size
        with (
            archive.open("rb") as file,
            tqdm.wrapattr(file, "read", total=size, desc=archive.name, disable=None, leave=False) as counted,
        ):
            yield read(cast(IO[bytes], counted))
    except _UnsafeName as name:
        raise UserError(f"{origin} holds {name}, which would land outside its folder. {advice}") from None
    except _DAMAGE as error:
        raise UserError(f"{origin} is damaged ({error}). {advice}") from None
    except OSError as error:
        raise UserError(f"Cannot unpack {origin}: {error}. Mend that and run the command again.") from None


def _tar_members(file: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=file) as tar:
        for each in tar:
            if each.isfile():
                yield Member(PurePosixPath(each.name), each.size, partial(tar.extractfile, each), each.mtime)
        while tar.fileobj and tar.fileobj.read(_BLOCK_BYTES):  # gzip's checksum is at the very end
            pass


def _zip_members(file: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(file) as zipped:
        for each in zipped.infolist():
            if not (each.is_dir() or stat.S_ISLNK(each.external_attr >> 16)):
                yield Member(PurePosixPath(each.filename), each.file_size, partial(zipped.open, each))
