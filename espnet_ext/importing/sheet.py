"""The rows of a transcript table, with or without a header."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from espnet_ext.datadir.sheet import HEADER_ADVICE, KALDI, SEPARATORS, Sheet, Table, heading_key
from espnet_ext.errors import UserError, name_some

log = logging.getLogger(__name__)

_ABOUT_TIME = re.compile("start|begin|end|stop|offset|开始|起始|结束|终止|開始|結束")


def read_sheet(path: Path, is_video: Callable[[str], bool]) -> Sheet:
    """Without a header, the columns are id and text, and the separator is the one that makes the most ids fit."""
    table = Table(path)
    if sheet := table.under_header():
        _check_columns(path, sheet)
        return sheet

    def ids_that_fit(separator: str) -> int:
        return sum(is_video(line.lstrip().partition(separator)[0].strip('" ')) for line in table.lines)

    kaldi_ids = sum(is_video(line.split(maxsplit=1)[0]) for line in table.lines if line.strip())
    separator = max(SEPARATORS, key=ids_that_fit)
    if not (ids_that_fit(separator) or kaldi_ids):
        raise UserError(
            f"{path} has no header that names a text column and an id or video column, and no line starts with "
            f"the name of a video. {HEADER_ADVICE}"
        )
    return table.as_columns(KALDI if kaldi_ids > ids_that_fit(separator) else separator, ["id", "text"])


def _check_columns(path: Path, sheet: Sheet) -> None:
    columns = sheet.rows[0].cells if sheet.rows else {}
    # Times that were passed over would pair a sentence with its whole recording.
    timed = [heading for heading in sheet.unused if _ABOUT_TIME.match(heading_key(heading))]
    if ("start" in columns) != ("end" in columns) or (timed and "start" not in columns):
        raise UserError(f"{path}: times need two columns named start and end, in seconds or as h:mm:ss.")
    if sheet.unused:
        log.warning("%s: these columns are not used: %s", path, name_some(sheet.unused, 10))
