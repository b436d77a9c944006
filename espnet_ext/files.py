"""Reading users' text files, and writing files so that a kill never leaves half of one."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from espnet_ext.errors import UserError

# What Excel and Notepad write, with how much likelier each is among transcripts and term lists. A few bytes fit
# several encodings: without the weights, £20 is read as Polish and a short Chinese word as Korean.
_ENCODINGS = {
    **dict.fromkeys(("utf-16", "utf-16-le", "utf-16-be", "gb18030"), 4),
    "cp1252": 3,
    **dict.fromkeys(("cp932", "cp949", "cp950", "cp1250", "cp1251", "cp1254"), 1),
}


def read_text(path: Path) -> str:
    """The text in whatever encoding it was saved, without its byte-order mark, with every line ending as ``\\n``."""
    try:
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def decode_text(data: bytes, path: Path) -> str:
    """The one place where users' bytes become text. ``path`` names them in a message."""
    try:
        text = data.decode(_encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not text, or in mixed encodings. Save it as UTF-8.") from None
    if "\0" in text:
        raise UserError(f"{path} is not text (it has zero bytes). Save it as UTF-8.")
    return re.sub(
        r"\r\r\n|\r\n?", "\n", text.removeprefix("\ufeff")
    )  # Windows doubles the \r of a line written with one


def _encoding_of(data: bytes) -> str:
    if b"\0" not in data:  # UTF-16 of plain letters is valid UTF-8 too
        text = data.decode(errors="ignore")
        invalid = len(data) - len(text.encode())
        if len(text) - len(text.encode("ascii", "ignore")) >= 2 * invalid:  # UTF-8, if with a damaged spot
            return "utf-8"
        data = b"\n".join(line for line in data.splitlines() if not line.isascii())  # the others tell nothing
    import chardet

    guesses = chardet.detect_all(
        data, ignore_threshold=True, include_encodings=[*_ENCODINGS, "utf-8"], compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * _ENCODINGS.get(guess["encoding"] or "", 1))
    return best["encoding"] or "utf-8"


def state_folder() -> Path:
    """Where what must outlast a command is kept."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "avsr"


def remove(path: Path) -> None:
    """Delete a file, link or folder, if there is one."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """Yield a scratch path beside ``path``; what is written there replaces ``path`` on success.

    The scratch path keeps the suffix, or ends in ``suffix``, for writers that choose a format by it. It may become a
    file, a link or a folder. Only a folder replaces a folder.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial.{path.name}{'' if suffix in (None, path.suffix) else suffix}")
    earlier = path.with_name(f".partial.earlier.{path.name}")
    remove(scratch)
    try:
        yield scratch
        if scratch.is_dir() and not scratch.is_symlink() and os.path.lexists(path):
            remove(earlier)
            path.rename(earlier)  # deleting takes long enough to be interrupted
            scratch.replace(path)
            remove(earlier)
        else:
            scratch.replace(path)
    finally:
        remove(scratch)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
