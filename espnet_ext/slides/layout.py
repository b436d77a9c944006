"""From pieces of text with their places to a slide: the title, then column by column, then the footer."""

import re
from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple

from espnet_ext.slides.broken_words import rejoined
from espnet_ext.slides.slide import Slide
from espnet_ext.text.normalise import HAN

_BULLET = re.compile(r"^(?:[•·・●○◦▪■□◆◇►▶▸➢➤✓✔※❖❑❏◻‣⁃∙\ue000-\uf8ff]+|[-–—*>] )\s*")
# Shares of the slide's height.
_TITLE_ABOVE = 0.5
_FOOTER_BELOW = 0.9
# A title is this much taller than the usual line. Lines of one size differ by less, with their tall letters.
_TITLE_SIZE = 1.2
_MOST_TITLE_LINES = 3
WIDEST_SPACE = 0.8  # in line heights: a wider gap parts columns
_WIDEST_LEADING = 2.0  # in line heights, from the middle of a line to that of the next in its paragraph


class Box(NamedTuple):
    text: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


def arrange(boxes: Iterable[Box], height: float) -> Slide:
    """``height`` is the slide's, in the boxes' unit. Bullets, and pieces without a letter or digit, are left out."""
    pieces = [box._replace(text=without_bullet(box.text)) for box in boxes]
    lines = [line for line in _joined([box for box in pieces if box.text]) if any(map(str.isalnum, line.text))]
    lines = _dehyphenated(lines)
    footer = [line for line in lines if line.middle > _FOOTER_BELOW * height]
    above = [line for line in lines if line.middle <= _FOOTER_BELOW * height]
    title = _title(above, height)
    body = _in_reading_order([line for line in above if line not in title])
    return Slide(tuple(line.text for line in [*title, *body, *_in_reading_order(footer)]), len(title))


def without_bullet(line: str) -> str:
    """Also with single spaces."""
    return _BULLET.sub("", " ".join(line.split()))


def _dehyphenated(lines: list[Box]) -> list[Box]:
    """A line that ends within a word takes in the line under it, and keeps its own place."""
    whole: list[Box] = []
    for line in sorted(lines, key=lambda box: -box.middle):  # upwards, since the line under it may run on as well
        under = (
            below
            for below in reversed(whole)
            if line.height / 2 < below.middle - line.middle < _WIDEST_LEADING * line.height
            and max(line.left, below.left) < min(line.right, below.right)
        )
        if not line.text[-1].isalnum() and (below := next(under, None)) and (text := rejoined(line.text, below.text)):
            whole.remove(below)
            line = line._replace(text=text)
        whole.append(line)
    return whole[::-1]


def _joined(pieces: list[Box]) -> list[Box]:
    """Pieces that stand close together on one line become one."""
    lines: list[Box] = []
    for piece in sorted(pieces, key=lambda box: box.left):
        for index, line in enumerate(lines):
            size = min(line.height, piece.height)
            if abs(line.middle - piece.middle) < size / 3 and piece.left - line.right < WIDEST_SPACE * size:
                if piece.right - line.right < size / 3 and piece.text in line.text:
                    break  # a shadow, or bold type made by printing twice
                touching = piece.left - line.right < size / 5 and HAN.match(line.text[-1]) and HAN.match(piece.text)
                text = line.text + ("" if touching else " ") + piece.text
                lines[index] = Box(
                    text, line.left, min(line.top, piece.top), piece.right, max(line.bottom, piece.bottom)
                )
                break
        else:
            lines.append(piece)
    return lines


def _title(lines: list[Box], height: float) -> list[Box]:
    # Upright text down a chart's axis has a tall box, and is no title.
    high = [line for line in lines if line.top < _TITLE_ABOVE * height and line.width > line.height]
    worded = [line for line in high if any(map(str.isalpha, line.text))]
    if not worded:
        return []
    tallest = max(worded, key=lambda line: line.height)
    title = [
        line
        for line in worded
        if line.height * _TITLE_SIZE > tallest.height and abs(line.middle - tallest.middle) < 3 * tallest.height
    ]
    rest = [min(line.height, line.width) if len(line.text) > 3 else line.height for line in lines if line not in title]
    stands_out = tallest.height >= _TITLE_SIZE * median(rest) if rest else len(title) == 1
    return sorted(title, key=lambda line: line.top) if stands_out and len(title) <= _MOST_TITLE_LINES else []


def _in_reading_order(lines: list[Box]) -> list[Box]:
    if len(lines) <= 1:
        return lines
    if len(columns := _columns(lines)) > 1:
        return [line for column in columns for line in _in_reading_order(column)]
    # A line across the slide hides the gutter. Rows stay together for as long as they share one.
    blocks: list[list[Box]] = []
    for row in _parted(lines, lambda box: (box.top + box.height / 4, box.bottom - box.height / 4)):
        if blocks and len(_columns(blocks[-1] + row)) > 1:
            blocks[-1] += row
        else:
            blocks.append(row)
    if len(blocks) == 1:
        return sorted(lines, key=lambda line: (line.top, line.left))
    return [line for block in blocks for line in _in_reading_order(block)]


def _columns(lines: list[Box]) -> list[list[Box]]:
    return _parted(lines, lambda box: (box.left, box.right))


def _parted(lines: list[Box], extent: Callable[[Box], tuple[float, float]]) -> list[list[Box]]:
    """The groups that empty strips part along one axis."""
    groups: list[list[Box]] = []
    reach = float("-inf")
    for line in sorted(lines, key=extent):
        start, end = extent(line)
        if start > reach:
            groups.append([])
        groups[-1].append(line)
        reach = max(reach, end)
    return groups
