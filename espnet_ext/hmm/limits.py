"""The largest lexicons and grammars that the recogniser takes, and reading a file within them."""

import gzip
import zlib
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.files import decode_text

MOST_PHONES = 500
MOST_WORDS = 25_000  # in a grammar; a lexicon may hold more
MOST_ARCS = 1_000_000  # also n-grams, and the parts of a JSGF grammar with its rules written out
MOST_ORDER = 9
MOST_CHARACTERS = 64_000_000  # in a file, once unpacked
_MOST_BYTES_PER_CHARACTER = 4


def read_limited(path: Path, advice: str) -> str:
    """The text, unpacked if the name ends in ``.gz``. ``advice`` says how to make the file smaller."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            data: bytes = file.read(MOST_CHARACTERS * _MOST_BYTES_PER_CHARACTER + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if (
        len(data) > MOST_CHARACTERS * _MOST_BYTES_PER_CHARACTER
        or len(text := decode_text(data, path)) > MOST_CHARACTERS
    ):
        raise UserError(f"{path} is over the limit of {MOST_CHARACTERS:,} characters. {advice}")
    return text
