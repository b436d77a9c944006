"""The slide of each clip of a corpus: its text and keywords, read once for each distinct slide."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.errors import ClipError, UserError
from espnet_ext.progress import report_progress
from espnet_ext.slides.distinct import DistinctPictures
from espnet_ext.slides.folder import (
    FAILED,
    KEYWORDS,
    UTT2SLIDE,
    Record,
    keywords_path,
    open_for_writing,
    picture_path,
    store_text,
    text_path,
    write_record,
)
from espnet_ext.slides.keywords import KeywordModel, needs_remote_code
from espnet_ext.slides.ocr import Ocr
from espnet_ext.slides.pictures import read_slide_picture
from espnet_ext.slides.settings import SlideSettings
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.text_file import read_slide, write_slide

log = logging.getLogger(__name__)


class Extraction(NamedTuple):
    slides: int  # distinct ones
    failed: dict[str, str]  # the reason for each clip whose slide cannot be opened


def extract_slides(
    sources: Mapping[str, Path], folder: Path, settings: SlideSettings, device: str = "cpu", adding: bool = False
) -> Extraction:
    """Each source is a picture, a video, whose first frame is taken, or a ``.txt`` file with the slide's text.

    Text and keywords that are in ``folder`` already stay as they are, and their models are not loaded.
    With ``adding``, so do the rows of other clips; without, the tables list these clips alone.
    """
    record = _begin(folder, settings, adding)
    distinct = DistinctPictures(folder)
    slide_ids: dict[Path, str] = {}
    reasons: dict[Path, str] = {}
    without_keywords: dict[str, None] = {}
    paths = list(dict.fromkeys(sources[key] for key in sorted(sources)))
    with Ocr(settings.ocr_models) as ocr:
        for path in _with_progress(paths, "slide files"):
            if path.suffix.lower() == ".txt":
                try:
                    slide_ids[path] = store_text(folder, read_slide(path))
                except UserError as error:
                    reasons[path] = str(error)
                continue
            try:
                rgb = read_slide_picture(path)
            except ClipError as error:
                reasons[path] = str(error)
                continue
            slide_ids[path] = slide_id = distinct.identify(rgb, path.stem)
            if settings.keyword_model and not keywords_path(folder, slide_id).exists():
                if not without_keywords:  # a refusal should not come after hours of OCR
                    needs_remote_code(settings.keyword_model, settings.trust_remote_code)
                without_keywords[slide_id] = None
            if settings.ocr and not text_path(folder, slide_id).exists():
                write_slide(text_path(folder, slide_id), ocr.read(rgb))
    if settings.keyword_model and without_keywords:
        model = KeywordModel(settings.keyword_model, settings.question, settings.trust_remote_code, device)
        for slide_id in _with_progress(list(without_keywords), "pictures"):
            rgb = read_slide_picture(picture_path(folder, slide_id))
            # Asked about an empty picture, a model makes something up.
            keywords = [] if _is_blank(rgb) else model.keywords(rgb)
            write_slide(keywords_path(folder, slide_id), Slide(tuple(keywords)))

    failed = {key: reasons[path] for key, path in sources.items() if path in reasons}
    read = {key: (str(path.absolute()), slide_ids[path]) for key, path in sources.items() if path in slide_ids}
    _write_tables(folder, record, read, failed, adding)
    count = len(set(slide_ids.values()))
    log.info("%d clips show %d distinct slides; OCR read %d.", len(sources) - len(failed), count, ocr.calls)
    return Extraction(count, failed)


def _begin(folder: Path, settings: SlideSettings, adding: bool) -> Record:
    record = open_for_writing(folder, for_clips=True)
    if record.source and "clips" not in record.model_fields_set:  # an earlier release kept no account of its rows
        record.clips = {key: ("", slide_id) for key, slide_id in _rows(folder / UTT2SLIDE).items()}
    if settings.keyword_model:
        asked = [settings.keyword_model, settings.question]
        if adding and record.keywords_by not in ([], asked) and any((folder / KEYWORDS).glob("*.txt")):
            raise UserError(
                f"{folder / KEYWORDS} holds the answers of another model, or to another question. "
                "Choose another folder, or delete that one."
            )
        record.keywords_by = asked
    record.source, record.finished = UTT2SLIDE, False
    write_record(folder, record)
    return record


def _write_tables(
    folder: Path, record: Record, read: dict[str, tuple[str, str]], failed: dict[str, str], adding: bool
) -> None:
    """``read`` has each clip's file and slide. When adding, a clip whose file is out of reach keeps its row."""
    rows, reasons = _rows(folder / UTT2SLIDE), _rows(folder / FAILED)
    corrected = {key: row for key, row in rows.items() if key not in record.clips or record.clips[key][1] != row}
    if not adding:
        rows, reasons = {}, {}
        corrected = {key: row for key, row in corrected.items() if key in read or key in failed}
    reasons |= {key: " ".join(reason.split()) for key, reason in failed.items()}
    write_table(folder / FAILED, {key: reason for key, reason in reasons.items() if key not in read})
    write_table(folder / UTT2SLIDE, rows | {key: slide_id for key, (_, slide_id) in read.items()} | corrected)
    write_record(folder, record.model_copy(update={"clips": record.clips | read, "finished": True}))


def _rows(table: Path) -> dict[str, str]:
    return read_table(table) if table.exists() else {}


def _is_blank(rgb: np.ndarray) -> bool:
    return bool(np.ptp(rgb, axis=(0, 1)).max() < 16)


def _with_progress[Item](items: Sequence[Item], unit: str) -> Iterator[Item]:
    for done, item in enumerate(tqdm(items, desc=unit, disable=None, leave=False), 1):
        yield item
        report_progress(done, len(items), unit)
