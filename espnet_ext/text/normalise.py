"""The light normaliser under tokens and scoring, and the units that texts are compared in. See also ``fold``."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Unit = Literal["char", "word", "mixed", "han"]
# For each unit: the name of its error rate, and what is counted.
MEASURES: dict[Unit, tuple[str, str]] = {
    "char": ("CER", "characters"),
    "word": ("WER", "words"),
    "mixed": ("MER", "Han characters and words"),
    "han": ("Han CER", "Han characters"),
}

# Nobody says or sees these: control codes, the soft hyphen, zero-width spaces, marks of writing direction,
# variation selectors and the byte-order mark.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\u00ad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e01ef]"
)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")  # of a terminal, in text that was copied from one
HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af]")
_HAN_UNIT = re.compile(f"{HAN.pattern}|[〇々]")  # Unicode keeps these two among the symbols
_MIXED_UNIT = re.compile(rf"{_HAN_UNIT.pattern}|(?:(?!{_HAN_UNIT.pattern})\S)+")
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
    """The units of the normalised text. Spaces are not characters.

    ``mixed`` takes each Han character, and each word between those and spaces. ``han`` drops such words.
    """
    if unit in ("mixed", "han"):
        return (_MIXED_UNIT if unit == "mixed" else _HAN_UNIT).findall(normalise(text))
    words = normalise(text).split()
    return words if unit == "word" else list("".join(words))


def join_units(pieces: Iterable[str], unit: Unit) -> str:
    """One text of these units, or runs of them. It has their own spaces, and those that keep two words apart."""
    text = ""
    for piece in pieces:
        beside_han = _HAN_UNIT.search(text[-1:] + piece[:1])
        text += piece if unit == "char" or (unit != "word" and beside_han) else f" {piece}"
    return " ".join(text.split())


def is_unsegmented_chinese(texts: Iterable[str]) -> bool:
    """Whether the texts are mostly Chinese without spaces, so that a "word" is a whole phrase."""
    words = [word for text in texts for word in text.split()]
    han_counts = [count for word in words if (count := len(HAN.findall(word)))]
    han = sum(han_counts)
    return han > _MOST_HAN_PER_WORD * len(han_counts) and han > len(words) - len(han_counts)
