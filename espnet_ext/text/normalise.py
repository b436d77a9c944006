"""The light normaliser under tokens and scoring, and the units that texts are compared in. See also ``fold``."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Unit = Literal["char", "word"]

# Nobody says or sees these: control codes, the soft hyphen, zero-width spaces, marks of writing direction,
# variation selectors and the byte-order mark.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\u00ad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e01ef]"
)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")  # of a terminal, in text that was copied from one
HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af]")
SPOKEN_PUNCTUATION = "#%&@"  # Unicode counts these as punctuation, but they are read aloud
# Chinese words average under two characters, and sentences far more.
_MOST_HAN_PER_WORD = 3


def visible(text: str) -> str:
    return _INVISIBLE.sub("", _COLOUR_CODE.sub("", text))


def normalise(text: str) -> str:
    """Unicode NFKC, lower case, single spaces. Punctuation and bracketed text stay."""
    lowered = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).lower()
    # Some accents compose only with the small letter, so lowering can undo the normal form.
    return " ".join(unicodedata.normalize("NFKC", lowered).split())


def split_units(text: str, unit: Unit) -> list[str]:
    """The words or characters of the normalised text. Spaces are not characters."""
    words = normalise(text).split()
    return words if unit == "word" else list("".join(words))


def is_unsegmented_chinese(texts: Iterable[str]) -> bool:
    """Whether the texts are mostly Chinese without spaces, so that a "word" is a whole phrase."""
    words = [word for text in texts for word in text.split()]
    han_counts = [count for word in words if (count := len(HAN.findall(word)))]
    han = sum(han_counts)
    return han > _MOST_HAN_PER_WORD * len(han_counts) and han > len(words) - len(han_counts)
