"""The one rule for what a command's -o names: it replaces only what a command wrote there and nobody has changed.

To tell those apart, a fingerprint of each output is kept in the user's state folder. Without one, a file is the user's.
"""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.files import replacing, state_folder, write_json

FORMAT_VERSION = 1
_STANDARD_OUTPUT = ("-", "/dev/stdout")
_DESCRIPTORS = ("/dev/stderr", "/dev/fd/", "/proc/self/fd/")  # may lead to a plain file, which the shell has opened
_MARK_WITHIN = 500  # bytes


def names_folder(name: str | Path) -> bool:
    return name != "-" and (str(name).endswith(("/", "/.")) or Path(name).is_dir())


def folder_argument(name: str) -> Path:
    """The type of an -o whose result is a folder."""
    if name in _STANDARD_OUTPUT:
        raise UserError("This result is a folder, which cannot go to standard output. Give -o a folder's name.")
    return Path(name)


class _Output:
    def __init__(self, path: Path, inputs: Iterable[Path | None], origin: object) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))  # a link stays, and what it points to is written
        self._inputs = [each for each in inputs if each]
        self._origin = _digest(json.dumps(origin, sort_keys=True, default=str))
        self._record = state_folder() / f"outputs/version_{FORMAT_VERSION}_{_digest(str(self._target))}.json"

    def is_current(self) -> bool:
        """Whether it is there, unchanged, and was made from the same origin."""
        with self._explaining():
            return self._recorded().get("origin") == self._origin and self._is_untouched()

    def _is_untouched(self) -> bool:
        recorded = self._recorded()
        return bool(recorded) and self._target.exists() and recorded["content"] == _fingerprint(self._target)

    def _recorded(self) -> dict[str, str]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._record.read_bytes()))
        return {}

    def _remember(self) -> None:
        with suppress(OSError):  # the output then counts as the user's, which loses nothing
            write_json(self._record, {"content": _fingerprint(self._target), "origin": self._origin})

    def _check_place(self) -> None:
        for each in self._inputs if self._target.exists() else ():
            if each.exists() and (self._target.samefile(each) or each.resolve().is_relative_to(self._target)):
                raise UserError(f"Writing {self.path} would destroy an input, {each}. Choose another name.")
        folder = next(parent for parent in (*self._target.parents, self._target) if parent.exists())
        if not folder.is_dir():
            raise UserError(f"Cannot write {self.path}: {folder} is not a folder. Choose another place.")
        if not all(os.access(each, os.W_OK) for each in (folder, self._target) if each.exists()):
            raise UserError(f"Cannot write {self.path}: it or its folder is read-only. Choose another place.")

    def _refusal(self) -> UserError:
        reason = "was changed after avsr wrote it" if self._recorded() else "already exists, and avsr did not write it"
        return UserError(f"{self.path} {reason}, so it is kept. Choose another name, or delete it first.")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise UserError(f"Cannot write {self.path}: {error.strerror or error}. Choose another place.") from None


class OutputFile(_Output):
    """A file, a link to one, a pipe, or ``-`` for standard output. Call ``check`` before the slow work."""

    def __init__(
        self,
        name: str | Path,
        name_in_folder: str,
        inputs: Iterable[Path | None] = (),
        origin: object = None,
        mark: bytes | None = None,
    ) -> None:
        """``name`` is as the user typed it, with any final slash.

        Args:
            name_in_folder: the file's name, if ``name`` is a folder.
            origin: anything that JSON can hold, for ``is_current``.
            mark: what the start of such an output holds, by which one that was moved here is known.
        """
        super().__init__(Path(name, name_in_folder) if names_folder(name) else Path(name), inputs, origin)
        self._mark = mark
        self.is_standard_output = str(name) in _STANDARD_OUTPUT and not names_folder(name)
        with self._explaining():
            is_pipe = self.path.is_fifo() or self.path.is_char_device() or str(name).startswith(_DESCRIPTORS)
        self.is_stream = self.is_standard_output or is_pipe

    def holds_something(self) -> bool:
        return not self.is_stream and self._target.is_file() and self._target.stat().st_size > 0

    def is_the_users(self) -> bool:
        """Whether it holds something that the user made or edited."""
        with self._explaining():
            if not self.holds_something() or self._is_untouched():
                return False
            if self._mark is None or self._recorded():
                return True
            with self._target.open("rb") as file:
                return self._mark not in file.read(_MARK_WITHIN)

    def check(self) -> None:
        if self.is_stream:
            return
        with self._explaining():
            self._check_place()
            if os.path.lexists(self._target) and not self._target.is_file():
                raise UserError(f"{self.path} is not a plain file. Choose another name.")
        if self.is_the_users():
            raise self._refusal()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields a scratch path with the same suffix. What is written there becomes the output on success."""
        with self._explaining():
            if self.is_stream:
                with tempfile.TemporaryDirectory() as folder:
                    yield (scratch := Path(folder, f"output{self.path.suffix}"))
                    self._send(scratch.read_bytes())
                return
            with replacing(self._target, self.path.suffix) as scratch:
                yield scratch
                self.check()  # it may have been edited during the work
                if self._target.exists():
                    shutil.copymode(self._target, scratch)
            self._remember()

    def write_text(self, text: str) -> None:
        data = text.encode(errors="surrogateescape")  # an id may come from a file name that is not UTF-8
        if self.is_stream:
            with self._explaining():
                self._send(data)
        else:
            with self.writing() as scratch:
                scratch.write_bytes(data)

    def _send(self, data: bytes) -> None:
        if self.is_standard_output:
            sys.stdout.flush()
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        else:
            with self.path.open("ab") as stream:
                stream.write(data)


class OutputFolder(_Output):
    """A folder that is written as a whole. Call ``check`` before the slow work."""

    def __init__(self, path: Path, inputs: Iterable[Path | None] = (), origin: object = None) -> None:
        super().__init__(path, inputs, origin)

    def holds_something(self) -> bool:
        return os.path.lexists(self._target) and (not self._target.is_dir() or any(self._target.iterdir()))

    def check(self) -> None:
        with self._explaining():
            self._check_place()
            if self.holds_something() and not (self._target.is_dir() and self._is_untouched()):
                raise self._refusal()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields the folder's real path, to be written with ``files.replacing``."""
        self.check()
        with self._explaining():
            yield self._target
        self._remember()


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def _fingerprint(path: Path) -> str:
    """A file by its bytes. A folder, which may hold gigabytes, by its files' names, sizes and times."""
    if path.is_dir():
        files = (
            (each.relative_to(path), each.lstat()) for each in path.rglob("*") if each.is_symlink() or not each.is_dir()
        )
        return _digest(repr(sorted((str(name), stat.st_size, stat.st_mtime_ns) for name, stat in files)))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
