"""The transcripts and the slide text that come with Chinese-LiPS."""

import csv
import io
import re
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel

from espnet_ext.config import parse_settings
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, read_text
from espnet_ext.slides.supplied import write_supplied

_CLIP_ID = re.compile(r"\d+(_\w+){4}")  # speaker, age, sex, topic, segment
_COMMAS = re.compile(r"[,，、\n]")


def read_transcripts(path: Path) -> dict[str, str]:
    """By clip."""
    reader = csv.reader(io.StringIO(read_text(path)), strict=True)
    try:
        rows = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. Use the file as it was released.") from None
    heading = [cell.strip().upper() for cell in rows[0][1]] if rows else []
    if not {"ID", "TEXT"} <= set(heading) or len(rows) < 2:
        raise UserError(
            f"{path} must start with headings between commas, ID and TEXT among them, and then have a row for each "
            "clip. Use the file as it was released."
        )
    texts: dict[str, str] = {}
    for line, row in rows[1:]:
        if len(row) != len(heading):
            raise UserError(f"{path}, line {line} has {len(row)} cells, not {len(heading)}. Quote a text with a comma.")
        cells = dict(zip(heading, row, strict=True))
        if not _CLIP_ID.fullmatch(key := cells["ID"].strip()):
            raise UserError(f"{path}, line {line}: {key!r} is not an id such as 102_24_M_KJ_194. Correct it.")
        if key in texts:
            raise UserError(f"{path}, line {line}: the id {key} is repeated. Keep one row for each id.")
        texts[key] = " ".join(cells["TEXT"].split())
    return texts


class _SlideText(BaseModel):
    wav_path: str
    ocr_text: str | list[str] | None
    vl2_text: str | list[str] | None
    ocr_vl2_text: str | list[str] | None  # the OCR text as InternVL2 rewrote it, and not the two above joined


def _pieces(value: str | list[str] | None, separator: str | re.Pattern[str]) -> list[str]:
    text = "\n".join(value) if isinstance(value, list) else value or ""
    return [piece.strip() for piece in re.split(separator, text) if piece.strip()]


def write_slide_text(path: Path, folder: Path) -> dict[str, Path]:
    """Each distinct slide of meta_test.json as plain files in ``folder``. Returns them by clip."""
    entries = read_json(path)
    if not isinstance(entries, list):
        raise UserError(f"{path} must hold a list, with an entry for each clip. Use the file as it was released.")
    files = {}
    for number, entry in enumerate(entries, 1):
        slide = parse_settings(_SlideText, entry, f"{path}, entry {number}")
        texts = _pieces(slide.ocr_text, "\n"), _pieces(slide.vl2_text, _COMMAS), _pieces(slide.ocr_vl2_text, _COMMAS)
        files[PureWindowsPath(slide.wav_path).stem] = write_supplied(folder.absolute(), *texts)  # takes / and \
    return files
