"""Telling when OCR found lines of print and could not read them, as in a script that its model lacks.

The model's confidence does not show it: a line of Russian comes back as a few spaces, with a confidence of 0.9.
"""

import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from espnet_ext.errors import name_some
from espnet_ext.slides.layout import Box

log = logging.getLogger(__name__)

_LEAST_HEIGHT = 0.025  # of the picture's; smaller print is often illegible in any script
_LEAST_WIDTH = 3  # in heights of the line
# Letters in a length of line that equals its height. Print that is read has about two, counting a Han character twice.
_FEW_LETTERS, _HARDLY_ANY = 1.0, 0.4
_SURE = 0.75
_MOST_UNREAD = 0.2  # a share of the print; a logo or a row of icons is less
# The model has most letters of Greek and of Vietnamese, and skips the rest: what shows the language, and what it needs.
_HALF_KNOWN = [(re.compile(sign), re.compile(needed)) for sign, needed in (("[α-ω]{4}", "[ά-ίό-ώ]"), ("[ơư]", "[Ạ-ỹ]"))]


def has_unread_print(lines: Sequence[tuple[Box, float]], height: float) -> bool:
    """``lines``: all that the detector found, each with the recogniser's confidence. ``height`` is the picture's."""
    legible = [
        (line, confidence)
        for line, confidence in lines
        if line.height >= _LEAST_HEIGHT * height and line.width >= _LEAST_WIDTH * line.height
    ]
    if any(_letter_density(line) < _HARDLY_ANY for line, _ in legible):
        return True
    text = " ".join(line.text for line, _ in legible)
    if any(sign.search(text) and not needed.search(text) for sign, needed in _HALF_KNOWN):
        return True
    unread = sum(
        line.width for line, confidence in legible if confidence < _SURE or _letter_density(line) < _FEW_LETTERS
    )
    return unread > _MOST_UNREAD * sum(line.width for line, _ in legible)


def _letter_density(line: Box) -> float:
    letters = sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in " ".join(line.text.split()))
    return letters * line.height / line.width


def warn_of_unread(source: Path, slide_ids: Sequence[str]) -> None:
    if slide_ids:
        log.warning(
            "%s: some print could not be read on %s. It may be in a script that the OCR model lacks, such as Cyrillic, "
            "Korean or Arabic. Give the deck as PDF or .pptx, or type the text into the files that avsr slides writes.",
            source,
            name_some(slide_ids),
        )
