"""Words that typesetting has broken, put together again: by a hyphen at a line's end, or by a nameless ligature."""

import re
from collections.abc import Sequence
from itertools import product

SOFT_HYPHEN = "\xad"
UNNAMED = "\ufffd"  # stands for a glyph whose font names no character

_LETTER = r"[^\W\d_\u2e80-\U0003ffff]"  # of an alphabet: Chinese, Japanese and Korean wrap without a hyphen
_HEAD = re.compile(rf"((?:{_LETTER}|\d)*{_LETTER}\d*)[-\u2010{SOFT_HYPHEN}]$")
_TAIL = re.compile(rf"{_LETTER}+|\d+(?![\d.)])")
_LONGEST_WORD, _LONGEST_SYLLABLE = 60, 5  # letters
_AFTER_OPEN_HYPHEN = {"and", "or", "und", "oder"}  # as in "pre- and post-processing"
# Zipf values, the decimal logarithm of a word's count in a billion words.
_COMMON = 3.5
_CHANCE = 2.0  # a compound is written without its hyphen this much less often than its rarer part

_LIGATURES = ("fi", "fl", "ff", "ffi", "ffl", "ti", "tt", "ft", "tti", "tf")
_WITH_UNNAMED = re.compile(rf"[A-Za-zÀ-ɏ{UNNAMED}]+")
_MOST_LIGATURES = 2  # in one word


def rejoined(above: str, below: str) -> str | None:
    """The two lines as one, if a word runs from the first into the second."""
    cut, rest = _HEAD.search(above[-_LONGEST_WORD:]), _TAIL.match(below)
    if not (cut and rest) or (rest[0] in _AFTER_OPEN_HYPHEN and below.startswith(f"{rest[0]} ")):
        return None
    keeps_hyphen = not above.endswith(SOFT_HYPHEN) and _is_compound(cut[1], rest[0])
    return above[:-1] + "-" * keeps_hyphen + below


def rejoin_lines(lines: Sequence[str]) -> list[str]:
    """For lines that stand one under another."""
    whole: list[str] = []
    for line in reversed(lines):  # so that the rest of a word is known in full
        if whole and (joined := rejoined(line, whole[-1])):
            whole[-1] = joined
        else:
            whole.append(line)
    return [line.replace(SOFT_HYPHEN, "") for line in reversed(whole)]


def _is_compound(head: str, tail: str) -> bool:
    """Whether the hyphen belongs to the word, as in COVID-19 or self-taught, and not only to the line's end."""
    word = head + tail
    if not word.isalpha() or not (word[1:].islower() or word.isupper()) or min(len(head), len(tail)) < 2:
        return True
    rarer = min(_zipf(head), _zipf(tail))
    if _zipf(word) > max(0.0, rarer - _CHANCE):
        return False
    # Syllables of two or three letters are in the word list too, as abbreviations.
    has_common_word = any(len(part) > 3 and _zipf(part) >= _COMMON for part in (head, tail))
    return rarer >= _COMMON or (rarer > 0 and (has_common_word or min(len(head), len(tail)) > _LONGEST_SYLLABLE))


def with_ligatures(line: str) -> str:
    """Each ``UNNAMED`` becomes the letters that make an English word. A word left with a hole in it is dropped."""
    return _WITH_UNNAMED.sub(_filled, line) if UNNAMED in line else line


def _filled(found: re.Match[str]) -> str:
    word = found[0]
    if UNNAMED not in word:
        return word
    bare = word.strip(UNNAMED)  # at a word's edge, the glyph may be a bullet or a bracket
    spellings = [] if UNNAMED in bare else [bare]
    if len(bare) > 1 and (holes := word.count(UNNAMED)) <= _MOST_LIGATURES:
        filled = (word.replace(UNNAMED, "{}").format(*each) for each in product(_LIGATURES, repeat=holes))
        spellings += [each for each in filled if each[1:].islower() and _zipf(each)]
    return max(spellings, key=_zipf) if len(spellings) > 1 else "".join(spellings)


def _zipf(word: str) -> float:
    from wordfreq import zipf_frequency

    return float(zipf_frequency(word, "en"))
