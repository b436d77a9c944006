"""Kaldi tables: one ``id value`` row a line."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from espnet_ext.errors import UserError
from espnet_ext.files import read_text, write_text


class Row(NamedTuple):
    line: int
    id: str
    value: str


def read_rows(path: Path) -> Iterator[Row]:
    """Every line that is not blank. A line with only an id has the value ``""``."""
    return parse_rows(read_text(path).split("\n"))


def parse_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        # Joining files with cat leaves byte-order marks, which would hide inside an id.
        fields = line.removeprefix("\ufeff").split(maxsplit=1)
        if fields:
            yield Row(number, fields[0], fields[1].rstrip() if len(fields) > 1 else "")


def describe_repeat(path: Path, row: Row) -> str:
    return f"{path}, line {row.line}: the id {row.id} is repeated. Keep one row for each id."


def read_table(path: Path) -> dict[str, str]:
    """Rows in file order. A line with only an id has the value ``""``."""
    return as_table(path, read_rows(path))


def as_table(path: Path, rows: Iterable[Row]) -> dict[str, str]:
    table: dict[str, str] = {}
    for row in rows:
        if row.id in table:
            raise UserError(describe_repeat(path, row))
        table[row.id] = row.value
    return table


def format_row(row_id: str, value: object) -> str:
    """One line, refused if it would read back as another id or as two rows."""
    if row_id.split() != [row_id]:
        raise UserError(f"The id {row_id!r} is empty or has a space in it. Rename it.")
    row = f"{row_id} {value}".rstrip()
    if "\n" in row or "\r" in row:
        raise UserError(f"{row_id}: {str(value)!r} has a line break, which a table cannot hold. Remove it.")
    return row + "\n"


def format_table(table: Mapping[str, object]) -> str:
    """Rows sorted by id, in the byte order that Kaldi's tools expect."""
    return "".join(format_row(key, table[key]) for key in sorted(table))


def write_table(path: Path, table: Mapping[str, object]) -> None:
    write_text(path, format_table(table))
