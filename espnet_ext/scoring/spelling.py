"""From normalised units back to the text they came from: its spelling, spacing and confidences."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise

from espnet_ext.text.fold import origins
from espnet_ext.text.normalise import Unit, join_units, normalise, split_units
from espnet_ext.text.numbers import Language


def unit_spellings(text: str, units: Sequence[str]) -> list[str]:
    """Each unit as ``text`` writes it, with a leading space where one comes before it."""
    spellings = []
    previous_end = 0
    for unit, (start, end) in zip(units, _spans(text, units), strict=True):
        source = text[start:end]
        spaced = any(character.isspace() for character in text[previous_end:start])
        # One character can hold several units, as "ﬁ" does. Those have no spelling of their own.
        spellings.append(" " * spaced + (source if source == unit or normalise(source) == unit else unit))
        previous_end = end
    return spellings


def unit_confidences(text: str, confidences: Sequence[float], units: Sequence[str]) -> Sequence[float]:
    """For each unit, the mean confidence of the characters that it came from."""
    characters = "".join(text.split())
    if characters.lower() == "".join(units) and len(characters) == sum(map(len, units)):
        if len(units) == len(characters):
            return confidences
        spans = list(pairwise(accumulate(map(len, units), initial=0)))
    else:
        spans = _spans(characters, units)
    return [sum(confidences[start:end]) / (end - start) for start, end in spans]


def folded_spans(text: str, units: Sequence[str], language: Language) -> list[tuple[int, int]]:
    """The slice of ``text`` behind each of its folded units. The units of one number share all of its digits."""
    characters = _spans(text, split_units(text, "char"))
    sources = origins(text, language)
    edges = pairwise(accumulate(map(len, units), initial=0))
    return [(characters[sources[start][0]][0], characters[sources[end - 1][-1]][1]) for start, end in edges]


def folded_confidences(
    text: str, confidences: Sequence[float], units: Sequence[str], language: Language
) -> Sequence[float]:
    """For each folded unit, the mean confidence of the characters that it came from."""
    if "".join(text.split()).lower() == "".join(units):
        return unit_confidences(text, confidences, units)
    counted = list(accumulate((not character.isspace() for character in text), initial=0))
    own = (confidences[counted[start] : counted[end]] for start, end in folded_spans(text, units, language))
    return [sum(values) / len(values) for values in own]


def spell_folded(text: str, units: Sequence[str], run: range, language: Language, unit: Unit) -> str:
    """A run of the folded units as ``text`` writes them, with the punctuation after them and a space before them.

    Where the run holds only part of a number, that part is written in words.
    """
    spans = [(0, 0), *folded_spans(text, units, language), (len(text), len(text))]
    first, last = run.start + 1, run.stop  # in spans
    while first <= last and spans[first][0] < spans[first - 1][1]:
        first += 1
    while last >= first and spans[last + 1][0] < spans[last][1]:
        last -= 1
    start = spans[first][0] if first > 1 else 0
    whole = [" " * text[:start][-1:].isspace() + text[start : spans[last + 1][0]].strip()] if first <= last else []
    pieces = [*units[run.start : first - 1], *whole, *units[last : run.stop]]
    return " " * pieces[0].startswith(" ") + join_units(pieces, unit)


def _spans(text: str, units: Sequence[str]) -> list[tuple[int, int]]:
    """The slice of ``text`` behind each unit.

    Normalising joins and splits characters, but keeps the number of code points in their full
    decomposition. Counting in those lines up the two sides.
    """
    owners = [index for index, character in enumerate(text) for _ in range(_decomposed_length(character))]
    edges = accumulate((sum(map(_decomposed_length, unit)) for unit in units), initial=0)
    return [(owners[start], owners[end - 1] + 1) for start, end in pairwise(edges)]


@cache
def _decomposed_length(character: str) -> int:
    return len(unicodedata.normalize("NFKD", normalise(character)).replace(" ", ""))
