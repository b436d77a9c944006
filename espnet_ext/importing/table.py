"""Videos with a transcript table."""

import logging
import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from espnet_ext.datadir.sheet import Sheet, is_formula_error
from espnet_ext.datadir.utterance import Segment, Utterance
from espnet_ext.errors import UserError
from espnet_ext.importing.found import SET_NAMES, UNKNOWN_SPEAKER, Found, as_id, segment_id
from espnet_ext.importing.sheet import read_sheet
from espnet_ext.importing.videos import Videos

log = logging.getLogger(__name__)

_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,3}):([0-5]?\d(?:[.,]\d+)?)")
_SECONDS = re.compile(r"(?:\d{1,6}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?0?\d)?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_NO_VALUE = ("N/A", "n/a", "NA", "<NA>", "NaN", "nan", "NULL", "\\N")  # as people, R, pandas and databases write it


def parse_time(cell: str, separator: str) -> float:
    """Seconds, from ``12.5``, ``12,5``, ``m:ss.f`` or ``h:mm:ss.f``."""
    cell = unicodedata.normalize("NFKC", cell)  # a Chinese keyboard's wide digits and colons
    if clock := _CLOCK.fullmatch(cell):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if not _SECONDS.fullmatch(cell):
        raise UserError(f"{cell!r} is not a time. Give every row's start and end as 12.5 (seconds) or 0:00:12.5.")
    # Spreadsheets separate cells with semicolons where the comma is the decimal mark.
    if separator != ";" and _MAYBE_THOUSANDS.fullmatch(cell):
        raise UserError(
            f"{cell} could be {cell.replace(',', '.')} or {cell.replace(',', '')} seconds. Write one of those."
        )
    return float(cell.replace(",", "."))


def read_transcript_table(path: Path, videos: Videos) -> Found:
    sheet = read_sheet(path, lambda name: bool(videos.candidates(name)))
    found, mentioned = Found(), set()
    slides = _find_slides(path, sheet, videos.folder)
    first_lines: dict[object, int] = {}
    for line, cells in sheet.rows:
        name = cells.get("video", cells.get("id", ""))
        try:
            mentioned.add(video := videos.find(name))
            if video is None:
                found.left_out.append(f"{path}, line {line}: there is no video {name!r}")
            elif not cells["text"]:
                found.left_out.append(f"{path}, line {line}: the text of {name} is empty")
            elif _is_placeholder(cells["text"]) or not any(map(str.isalnum, cells["text"])):
                found.left_out.append(f"{path}, line {line}: the text of {name} is only {cells['text']!r}")
            else:
                utterance = _utterance(cells, video, videos.ids[video], sheet.separator)
                if (first := first_lines.setdefault((video, utterance.segment), line)) != line:
                    raise UserError(f"line {first} is also for {name}. Keep one, or give each its own start and end.")
                found.add(
                    replace(utterance, slide=slides.get(line)), _set_name(cells["set"]) if "set" in cells else None
                )
        except UserError as error:
            raise UserError(f"{path}, line {line}: {error}") from None
    found.left_out += [f"{video}: it has no row in {path}" for video in videos.ids if video not in mentioned]
    return found


def _is_placeholder(text: str) -> bool:
    return is_formula_error(text) or text in _NO_VALUE


def _find_slides(path: Path, sheet: Sheet, folder: Path) -> dict[int, Path]:
    """By line. A slide's path starts at the videos' folder or at the table's."""
    named = {line: cells["slide"] for line, cells in sheet.rows if cells.get("slide")}
    found = {
        line: (parent / name).absolute()
        for line, name in named.items()
        for parent in (path.parent, folder)
        if os.path.isfile(parent / name)  # noqa: PTH113 - Path.is_file raises if the cell is too long for a name
    }
    if named and not found:  # numbers or titles
        log.warning("%s: the slide column is not used, since it names no file in %s or beside it.", path, folder)
    elif lost := [line for line in named if line not in found]:
        raise UserError(
            f"{path}, line {lost[0]}: there is no slide {named[lost[0]]!r} in {folder} or beside the table. "
            "Correct the path, or leave the cell empty."
        )
    return found


def _utterance(cells: dict[str, str], video: Path, recording: str, separator: str) -> Utterance:
    segment = None
    if "start" in cells:
        segment = Segment(recording, parse_time(cells["start"], separator), parse_time(cells["end"], separator))
        if segment.end_s <= segment.start_s:
            raise UserError(f"it ends at {cells['end']}, not after its start at {cells['start']}. Correct the times.")
    if cells.get("speaker") == "":
        raise UserError("the speaker is empty. Fill in every row, since merged cells are saved only once.")
    for column in ("speaker", "id"):
        if is_formula_error(cells.get(column, "")):
            raise UserError(f"the {column} is {cells[column]}, a spreadsheet's error. Correct the cell.")
    given_id = as_id(cells.get("id", "")) if "video" in cells else ""
    return Utterance(
        id=given_id or (segment_id(segment) if segment else recording),
        speaker=as_id(cells.get("speaker", UNKNOWN_SPEAKER)),
        video=video,
        text=" ".join(cells["text"].split()),
        segment=segment,
    )


def _set_name(cell: str) -> str:
    if cell.lower() not in SET_NAMES:
        raise UserError(f"the set is {cell!r}. Expected train, dev or test.")
    return SET_NAMES[cell.lower()]
