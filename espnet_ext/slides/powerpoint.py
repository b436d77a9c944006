"""What the audience sees of a PowerPoint file: no hidden slides, and no speaker's notes."""

import io
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pptx.exc import PythonPptxError
from pptx.oxml import parse_xml
from pptx.oxml.ns import qn
from pptx.package import Package

from espnet_ext.errors import ClipError, UserError
from espnet_ext.slides.broken_words import rejoin_lines
from espnet_ext.slides.layout import without_bullet
from espnet_ext.slides.pictures import is_mostly_picture, read_image
from espnet_ext.slides.slide import Slide

MOST_UNPACKED_MB = 2000  # python-pptx holds the whole file in memory, films included

_TITLES, _FOOTERS = ("title", "ctrTitle"), ("ftr", "hdr", "dt", "sldNum")  # types of placeholder
_YES, _NO = ("1", "true"), ("0", "false")
_CHOICE = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Choice"
_SMART_ART = "{http://schemas.openxmlformats.org/drawingml/2006/diagram}relIds"
_SHAPES = tuple(map(qn, ("p:sp", "p:pic", "p:graphicFrame")))


def read_powerpoint(path: Path, read_picture: Callable[[np.ndarray], Slide]) -> dict[int, Slide]:
    """By the number that PowerPoint shows."""
    try:
        with path.open("rb") as file:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MOST_UNPACKED_MB * 1e6:
                raise UserError(f"{path} unpacks to more than {MOST_UNPACKED_MB:,} MB. Export it as PDF.")
            # pptx.Presentation would refuse a slide show (.ppsx), which differs only in its stated type.
            deck = Package.open(file).main_document_part.presentation
        pages = list(deck.slides)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, PythonPptxError, KeyError, ValueError, AttributeError, SyntaxError):
        raise UserError(
            f"{path} is damaged, locked by a password, or no PowerPoint file. Save it again, or export it as PDF."
        ) from None
    size = deck.slide_width or 1, deck.slide_height or 1
    return {
        number: _read_page(page, size, read_picture)
        for number, page in enumerate(pages, 1)
        if page.element.get("show") not in _NO
    }


def _read_page(page: Any, size: tuple[int, int], read_picture: Callable[[np.ndarray], Slide]) -> Slide:
    title: list[str] = []
    body: list[str] = []
    pictures: dict[str, float] = {}  # by relationship: the share of the slide that each covers
    for shape in _shown_shapes(page, size):
        placeholder = shape.find(f"*/{qn('p:nvPr')}/{qn('p:ph')}")
        kind = None if placeholder is None else placeholder.get("type")
        if kind not in _FOOTERS:
            (title if kind in _TITLES else body).extend(_lines(shape, page.part))
        image, extent = shape.find(f"*/{qn('a:blip')}"), shape.find(f"*/{qn('a:xfrm')}/{qn('a:ext')}")
        if image is not None and image.get(qn("r:embed")):
            # A placeholder takes its size from the layout, where it is the slide's content.
            pictures[image.get(qn("r:embed"))] = 1 if extent is None else extent.cx * extent.cy / (size[0] * size[1])
    pictures |= dict.fromkeys(page.element.xpath("p:cSld/p:bg//a:blip/@r:embed"), 1)
    slide = Slide((*title, *body), len(title))
    if is_mostly_picture(sum(map(str.isalpha, "".join(slide.lines))), sum(pictures.values())):
        for relationship in pictures:
            with suppress(ClipError, KeyError):  # a drawing, such as EMF, has no pixels to read
                seen = read_picture(read_image(io.BytesIO(page.part.related_part(relationship).blob), relationship))
                joined = replace(slide, lines=slide.lines + seen.lines, unread=slide.unread or seen.unread)
                slide = joined if slide.lines or slide.unread else seen
    return slide


def _shown_shapes(page: Any, size: tuple[int, int]) -> Iterator[Any]:
    """From the top down. What the author has parked beside the slide is left out."""
    places = {
        shape.element: (shape.top or 0, shape.left or 0, shape.height or 0, shape.width or 0) for shape in page.shapes
    }
    # python-pptx does not list a shape that holds a formula; those come last.
    for element in sorted(page.shapes.element, key=lambda each: places.get(each, (size[1],))):
        top, left, height, width = places.get(element, (0, 0, 0, 0))
        if -width <= left < size[0] and -height <= top < size[1]:
            yield from _ungrouped(element)


def _ungrouped(element: Any) -> Iterator[Any]:
    properties = element.find(f"*/{qn('p:cNvPr')}")
    if properties is not None and properties.get("hidden") in _YES:
        return
    if element.tag in _SHAPES:
        yield element
        return
    for member in element if element.tag == qn("p:grpSp") else element.iterfind(f"{_CHOICE}/*"):
        yield from _ungrouped(member)


def _lines(shape: Any, part: Any) -> Iterator[str]:
    """Of a text box, of a table row by row, or of a diagram or chart, whose text is in a part of its own."""
    links = [each.get(qn("r:dm")) or each.get(qn("r:id")) for each in shape.iter(_SMART_ART, qn("c:chart"))]
    for root in (shape, *(parse_xml(part.related_part(link).blob) for link in links if link in part.rels)):
        texts = [
            "\n".join(map(_paragraph, frame.iterfind(qn("a:p"))))
            for frame in dict.fromkeys(paragraph.getparent() for paragraph in root.iter(qn("a:p")))
        ]
        texts += dict.fromkeys(label.text or "" for label in root.iterfind(f".//{qn('c:strCache')}//{qn('c:v')}"))
        for text in texts:
            lines = rejoin_lines([without_bullet(line) for line in unicodedata.normalize("NFC", text).splitlines()])
            yield from (line for line in lines if any(map(str.isalnum, line)))


def _paragraph(paragraph: Any) -> str:
    pieces = []
    for piece in paragraph:
        text, style = piece.findtext(qn("a:t")), piece.find(qn("a:rPr"))
        is_raised = style is not None and not style.get("baseline", "0").startswith(("0", "-"))
        if piece.tag == qn("a:br"):
            pieces.append("\n")
        elif text is None:  # such as a formula, which still parts the words around it
            pieces.append(" ")
        else:
            pieces.append(" " * (is_raised and text[:1].isdigit()) + text)  # a footnote's mark is no part of a word
    return "".join(pieces)
