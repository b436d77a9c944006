"""The files that say which terms are on each utterance's slide."""

import re
from collections.abc import Sequence, Set
from pathlib import Path

from espnet_ext.datadir.sheet import KALDI, Table
from espnet_ext.datadir.tables import Row, as_table, parse_rows
from espnet_ext.datadir.texts import read_texts, separator_of
from espnet_ext.errors import UserError, name_some
from espnet_ext.spreadsheet import is_xlsx

_SEPARATOR = re.compile(r"[;\t，；、]|(?<!\d),|,(?!\d)")  # the comma of 1,000 is none


def read_terms(path: Path, utt2slide: Path | None, ids: Set[str]) -> dict[str, list[str]]:
    """Each utterance's terms. Spaces part them, unless the file has commas, semicolons or tabs to do that."""
    terms = _read_rows(path)
    if utt2slide:
        slides = {key: slide for key, slide in read_texts(utt2slide, ids, "slide").items() if key in ids and slide}
        if unknown := sorted(set(slides.values()) - terms.keys()):
            raise UserError(f"{utt2slide} names slides that have no row in {path}: {name_some(unknown)}. Add the rows.")
        terms = {key: terms[slide] for key, slide in slides.items()}
    if not terms.keys() & ids:
        advice = "Check that both are for one set." if utt2slide else "If its rows are slides, add --utt2slide FILE."
        raise UserError(f"{utt2slide or path} has none of the reference's ids. {advice}")
    return terms


def _read_rows(path: Path) -> dict[str, list[str]]:
    table = Table(path)
    separator = separator_of(table, ()) if is_xlsx(path) or path.suffix.lower() == ".csv" else KALDI
    if separator == KALDI:
        rows = list(parse_rows(table.lines))
        split = _SEPARATOR.split if _has_separators(path, rows) else str.split
    else:  # each cell has one term or more
        cells = ((line, row) for line, row in table.cells(separator) if any(row))
        rows = [Row(line, key.strip(), "\t".join(terms)) for line, (key, *terms) in cells]
        split = _SEPARATOR.split
    by_id = as_table(path, rows).items()
    return {key: [" ".join(term.split()) for term in split(row) if term.strip()] for key, row in by_id}


def _has_separators(path: Path, rows: Sequence[Row]) -> bool:
    """Among rows that have them, spaces alone could part several terms or the words of one."""
    parted = [row for row in rows if _SEPARATOR.search(row.value)]
    spaced = [row for row in rows if len(row.value.split()) > 1 and not _SEPARATOR.search(row.value)]
    if parted and spaced:
        raise UserError(
            f"{path}, line {spaced[0].line}: {spaced[0].id} has only spaces, but line {parted[0].line} has commas, "
            "semicolons or tabs between its terms. Use one style, and end a row of one term of several words "
            "with a comma."
        )
    return bool(parted)


def format_terms(terms: Sequence[str]) -> str:
    """A row's value that ``read_terms`` cannot take for terms parted by spaces."""
    return ", ".join(terms) + "," * (len(terms) == 1 and " " in terms[0])
