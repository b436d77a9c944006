"""A PDF page's text layer as lines with their places, whichever way up the page is stored."""

import math
import unicodedata
from collections import Counter
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium

from espnet_ext.slides.broken_words import SOFT_HYPHEN, UNNAMED, with_ligatures
from espnet_ext.slides.layout import WIDEST_SPACE, Box

# TeX sets an accent as a glyph of its own, over or under the letter.
_ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯ˉ˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_DOTTED = {"ı": "i", "ȷ": "j"}
_LONGEST_LINE = 150  # glyphs; PDFium may list a capital's raised accent at the end of its line
# In heights of a line.
_LEAST_SPACE = 0.12
_RAISED = 0.25


class _Glyph(NamedTuple):
    box: Box
    degrees: int  # the direction of its line
    after_space: bool


class PageText(NamedTuple):
    lines: list[Box]
    height: float  # of the page, turned so that most of its text is upright
    unnamed: int  # glyphs for which the font names no character


def read_text_layer(layer: Any, page_bounds: tuple[float, float, float, float]) -> PageText:
    """``page_bounds``: left, bottom, right and top, as the PDF states them."""
    glyphs = _glyphs(layer)
    usual = Counter(glyph.degrees for glyph in glyphs).most_common(1)[0][0] if glyphs else 0
    left, bottom, right, top = page_bounds
    page = _turned(Box("", left, -top, right, -bottom), usual)
    upright = [glyph._replace(box=_turned(glyph.box, usual), degrees=glyph.degrees - usual) for glyph in glyphs]
    lines = [
        line._replace(
            text=unicodedata.normalize("NFC", with_ligatures(line.text)),
            top=line.top - page.top,
            bottom=line.bottom - page.top,
        )
        for line in _runs(_with_accents(upright))
    ]
    return PageText(lines, page.height, sum(glyph.box.text == UNNAMED for glyph in glyphs))


def _glyphs(layer: Any) -> list[_Glyph]:
    """In the order of the text layer, with y growing downwards."""
    glyphs = []
    after_space = False
    for index in range(layer.count_chars()):
        character = chr(pdfium.raw.FPDFText_GetUnicode(layer, index))
        is_named = pdfium.raw.FPDFText_HasUnicodeMapError(layer, index) != 1
        if character == " " or (is_named and character.isspace()):
            after_space = True
            continue
        # A loose box has the font's height, whatever the letter.
        left, bottom, right, top = layer.get_charbox(index, loose=True)
        box = Box(_plain(character) if is_named else UNNAMED, left, -top, right, -bottom)
        # Italics that a program has made by slanting count as turned a little.
        degrees = round(math.degrees(pdfium.raw.FPDFText_GetCharAngle(layer, index)) / 45) % 8 * 45
        glyphs.append(_Glyph(box, degrees, after_space))
        after_space = False
    return glyphs


def _plain(character: str) -> str:
    """Fonts often name a ligature for two letters, or a radical for the character that looks the same."""
    if character in ("\x02", SOFT_HYPHEN):  # PDFium's mark for a hyphen at a line's end, and some fonts' for any
        return "-"
    if "\ufb00" <= character <= "\ufb06" or "\u2e80" <= character <= "\u2fdf" or "\uf900" <= character <= "\ufaff":
        return unicodedata.normalize("NFKC", character)
    return character if character.isprintable() else UNNAMED


def _turned(box: Box, degrees: int) -> Box:
    """Anticlockwise, by whole quarters."""
    for _ in range(degrees // 90):
        box = Box(box.text, box.top, -box.right, box.bottom, -box.left)
    return box


def _with_accents(glyphs: list[_Glyph]) -> list[_Glyph]:
    """Each accent goes into the letter that it stands on."""
    letters = dict(enumerate(glyphs))
    for place, (accent, *_) in enumerate(glyphs):
        if accent.text not in _ACCENTS:
            continue
        centre = (accent.left + accent.right) / 2
        for near in (place + step * side for step in range(1, _LONGEST_LINE) for side in (1, -1)):
            box = letters[near].box if near in letters else accent
            is_letter = box.text[0].isalpha() and box.text not in _ACCENTS
            if is_letter and box.left < centre < box.right and abs(box.middle - accent.middle) < box.height / 2:
                text = _DOTTED.get(box.text, box.text) + _ACCENTS[accent.text]
                letters[near] = letters[near]._replace(box=box._replace(text=text))
                del letters[place]
                break
    # PDFium takes the step up to an accent, or back from it, for a space.
    for (before, (previous, *_)), (place, glyph) in pairwise(list(letters.items())):
        if place - before > 1:
            letters[place] = glyph._replace(
                after_space=glyph.box.left - previous.right > _LEAST_SPACE * previous.height
            )
    return list(letters.values())


def _runs(glyphs: list[_Glyph]) -> list[Box]:
    """The glyphs that follow each other along a line, joined."""
    runs: list[list[_Glyph]] = []
    for glyph in glyphs:
        if runs and _continues(runs[-1], glyph):
            is_mark = _is_footnote_mark(runs[-1], glyph.box)
            runs[-1].append(glyph._replace(after_space=glyph.after_space or is_mark))
        else:
            runs.append([glyph])
    return list(map(_as_line, runs))


def _continues(run: list[_Glyph], glyph: _Glyph) -> bool:
    first, last, box = run[0].box, run[-1].box, glyph.box
    if glyph.degrees != run[0].degrees:
        return False
    # The letters of a ligature share one box, so boxes may overlap by any amount.
    across = max(box.left - last.right, last.left - box.right)
    if not glyph.degrees:
        return abs(box.middle - first.middle) < first.height / 2 and across < WIDEST_SPACE * first.height
    down = max(box.top - last.bottom, last.top - box.bottom)
    return max(across, down) < WIDEST_SPACE * max(last.height, last.width)


def _is_footnote_mark(run: list[_Glyph], box: Box) -> bool:
    last = run[-1]
    is_raised = not last.degrees and last.box.bottom - box.bottom > _RAISED * last.box.height
    return is_raised and box.text.isdigit() and last.box.text.isalpha()


def _as_line(run: list[_Glyph]) -> Box:
    text = "".join(" " * glyph.after_space + glyph.box.text for glyph in run)
    _, lefts, tops, rights, bottoms = zip(*(glyph.box for glyph in run), strict=True)
    top, bottom = (min(tops), max(bottoms)) if run[0].degrees else (tops[0], bottoms[0])
    return Box(text, min(lefts), top, max(rights), bottom)
