"""A list of terms as people save one: a term a line, a row with commas, a sheet's columns, a numbered list."""

import csv
import logging
import re
from itertools import pairwise
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.text_file import read_slide
from espnet_ext.spreadsheet import is_xlsx, read_xlsx_sheets
from espnet_ext.text.normalise import HAN, visible

log = logging.getLogger(__name__)

LIST_SUFFIXES = (".txt", ".text", ".csv", ".tsv", ".md", ".list", ".lst", ".xlsx", ".xlsm")

# The comma of 1,000亿 parts nothing. That of "GPT-4,120" in a sheet does.
_SEPARATOR = re.compile(r"[;\t|，；、]|(?<!\d),|,(?!\d{3}(?:,\d{3}){0,4} ?[^\W\d])")
_NUMBER = re.compile(r"[-+]?\d[\d. ]*(?:[eE][-+]\d+)?")
_NO_ENTRIES = ("sep=", "```")  # Excel's hint, and the fence around a pasted list
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
_MOST_ROWS_ABOVE_HEADING = 5
_BULLET = re.compile(rf"^(?:[-*+•·]\s+|[•·]|[(（]?[0-9]{{1,4}}(?:[.)]\s+|[、）]|[.．)](?={HAN.pattern})))")
_MARKDOWN = re.compile(r"(\*\*|`)(.+?)\1")  # bold and code
_HEADINGS = {"term", "terms", "word", "words", "keyword", "keywords", "glossary", "术语", "词语", "词汇", "关键词"}


def read_word_list(path: Path) -> Slide:
    """Each entry becomes a line. Sentences stay whole, so the text of a slide can be given as well."""
    if is_xlsx(path):
        written = Slide(())
        tables = [[row for row in map(_entries_of_cells, rows) if row] for rows in read_xlsx_sheets(path).values()]
    else:
        written = read_slide(path)
        body = written.lines[written.title_lines :]
        tables = [[_entries(line) for line in body if not line.lower().startswith(_NO_ENTRIES)]]
    for rows in filter(None, tables):
        if _starts_with_label(rows):
            del rows[0][0]
        elif (heading := _heading_row(rows)) is not None:
            log.info("%s: the row '%s' is taken for a heading and left out.", path, ", ".join(rows.pop(heading)))
    cells = (cell for rows in tables for row in rows for cell in row)
    entries = dict.fromkeys(cell for cell in cells if any(map(str.isalpha, cell)) and not _NUMBER.fullmatch(cell))
    if not entries and not written.title_lines:
        raise UserError(f"{path} holds no words. Write a term on each line, or pass --slides none.")
    return Slide((*written.lines[: written.title_lines], *entries), written.title_lines, is_list=True)


def _starts_with_label(rows: list[list[str]]) -> bool:
    """As in "Keywords, a, b", where the rest of the row are terms and not the names of a table's columns."""
    if len(rows[0]) < 2 or rows[0][0].lower().rstrip(":：") not in _HEADINGS - {"word"}:
        return False
    return rows[0][0].endswith((":", "：")) or len(rows) == 1


def _heading_row(rows: list[list[str]]) -> int | None:
    for place, (row, below) in enumerate(pairwise(rows[: _MOST_ROWS_ABOVE_HEADING + 2])):
        names = [cell.lower() for cell in row]
        heads_numbers = len(row) == len(below) > 1 and any(map(_NUMBER.fullmatch, below))
        if heads_numbers and _HEADINGS.intersection(names) and not any(map(_NUMBER.fullmatch, row)):
            return place
        # Above anything else, Word is a program's name.
        if place == 0 and names and names[0] != "word" and names[0].rstrip(":：") in _HEADINGS:
            return place
    return None


def _entries_of_cells(cells: list[str]) -> list[str]:
    """A cell with an error, such as #N/A, holds no term."""
    lines = (line.strip() for cell in cells if not _SHEET_ERROR.fullmatch(cell) for line in visible(cell).splitlines())
    return [entry for line in lines for entry in _entries(line)]


def _entries(line: str) -> list[str]:
    line = _MARKDOWN.sub(r"\2", _BULLET.sub("", line))
    if line.endswith(("。", "！", "？")) and "、" not in line or re.search(r"(?:\w+ ){5}\w+.*[.!?]$", line[-200:]):
        return [line]
    # The csv module undoes a sheet's quotation marks; it refuses a cell longer than this.
    is_quoted = '"' in line and len(line) < csv.field_size_limit()
    tabbed = _SEPARATOR.sub("\t", line)
    cells = next(csv.reader([tabbed], delimiter="\t", skipinitialspace=True)) if is_quoted else tabbed.split("\t")
    return [" ".join(cell.split()) for cell in cells if cell.strip()]
