"""The cells of an Excel workbook, as the text that Excel shows."""

import datetime
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from espnet_ext.errors import UserError

MOST_UNPACKED_MB = 200  # about 500,000 rows of transcripts


def is_xlsx(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_xlsx_rows(path: Path) -> list[list[str]]:
    """The rows of all visible sheets, one sheet after another."""
    return [row for rows in read_xlsx_sheets(path).values() for row in rows]


def read_xlsx_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The visible sheets that hold anything, by name. Empty rows stay, so that rows keep their numbers."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles that it drops
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MOST_UNPACKED_MB * 1e6:
                raise UserError(f"{path} unpacks to more than {MOST_UNPACKED_MB} MB. Save the sheet as CSV.")
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: _rows(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError):  # XML's errors are SyntaxErrors
        raise UserError(f"{path} is damaged, locked by a password, or no workbook. Save it again as .xlsx.") from None
    return {name: rows for name, rows in sheets.items() if any(map(any, rows))}


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    return [[_shown(cell) for cell in row] for row in sheet.iter_rows()]


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    match value:
        case None:
            return ""
        case datetime.timedelta():
            minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
            clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
            # Excel takes a typed 1:30 for hours and minutes, and shows it as it was typed.
            return f"{clock}:{seconds:06.3f}" if seconds or "s" in cell.number_format.lower() else clock
        case bool():
            return str(value).upper()
        case int() | float() if re.fullmatch("00+", cell.number_format):  # an id such as 007
            return f"{value:0{len(cell.number_format)}.0f}"
        case float():
            return f"{value:.15g}"
    return str(value).replace("_x000D_", "")  # the carriage return of a line break in a cell
