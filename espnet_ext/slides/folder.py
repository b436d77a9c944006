"""A folder of slides in plain files. What a user has written or corrected there is never overwritten."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from espnet_ext.config import parse_settings
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.text_file import read_slide, write_slide
from espnet_ext.slides.unread import warn_of_unread

FORMAT_VERSION = 1
RECORD = "slides.json"
UTT2SLIDE = "utt2slide"
TIMES = "times"
FAILED = "failed"
TEXT, KEYWORDS, PICTURES = "text", "keywords", "pictures"


class Record(BaseModel):
    """What was read into a folder, and how the program left it. Whatever differs from that is the user's."""

    source: str = ""  # a digest of the talk's source, or UTT2SLIDE for clips
    finished: bool = False
    written: dict[str, str] = {}  # of a talk: the digest of each file, by its path in the folder
    word_lists: list[str] = []  # of a talk: the slides that are a user's list of terms
    clips: dict[str, tuple[str, str]] = {}  # by clip: the file that was read, and its slide
    keywords_by: list[str] = []  # the model that gave the keywords, and its question


class SlideText(NamedTuple):
    slide_id: str
    slide: Slide
    keywords: list[str]


def text_path(folder: Path, slide_id: str) -> Path:
    return folder / TEXT / f"{slide_id}.txt"


def keywords_path(folder: Path, slide_id: str) -> Path:
    return folder / KEYWORDS / f"{slide_id}.txt"


def picture_path(folder: Path, slide_id: str) -> Path:
    return folder / PICTURES / f"{slide_id}.png"


def read_record(folder: Path) -> Record:
    """Empty for a folder that a user made."""
    path = folder / RECORD
    if not path.exists():
        return Record()
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.get("format_version") != FORMAT_VERSION:
        raise UserError(f"{path} is not of format {FORMAT_VERSION}. Update this program, or use a new folder.")
    return parse_settings(Record, stored, path)


def write_record(folder: Path, record: Record) -> None:
    write_json(folder / RECORD, {"format_version": FORMAT_VERSION} | record.model_dump())


def open_for_writing(folder: Path, for_clips: bool) -> Record:
    """The folder's record. The slides of a talk and those of a corpus's clips are never mixed."""
    for path in (*folder.parents, folder, *(folder / name for name in (TEXT, KEYWORDS, PICTURES))):
        if os.path.lexists(path) and not path.is_dir():
            raise UserError(f"{path} is not a folder, and is kept. Give the slides a folder of their own.")
    record = read_record(folder)
    if record.source and (record.source == UTT2SLIDE) != for_clips:
        held = "one talk" if for_clips else "a corpus's clips"
        raise UserError(f"{folder} holds the slides of {held}. Choose another folder.")
    return record


def keep_or_write(path: Path, slide: Slide) -> None:
    if not path.exists():
        write_slide(path, slide)


def store_text(folder: Path, slide: Slide) -> str:
    """Store a slide that has no picture, under an id made from its words, and return the id."""
    slide_id = "text-" + hashlib.sha256(repr((slide.lines, slide.title_lines)).encode()).hexdigest()[:12]
    keep_or_write(text_path(folder, slide_id), slide)
    return slide_id


def read_slide_folder(folder: Path) -> dict[str, SlideText]:
    """By utterance. A slide may lack its file of text or its file of keywords, but not both."""
    read_record(folder)
    slide_ids = {key: slide_id for key, slide_id in read_table(folder / UTT2SLIDE).items() if slide_id}
    slides = {}
    for slide_id in dict.fromkeys(slide_ids.values()):
        paths = text_path(folder, slide_id), keywords_path(folder, slide_id)
        if not any(path.exists() for path in (*paths, picture_path(folder, slide_id))):
            raise UserError(f"{folder / UTT2SLIDE} names the slide {slide_id}, but {paths[0]} is missing. Write it.")
        text, keywords = (read_slide(path) if path.exists() else Slide(()) for path in paths)
        slides[slide_id] = SlideText(slide_id, text, list(keywords.lines))
    warn_of_unread(folder, [slide_id for slide_id, each in slides.items() if each.slide.unread])
    return {key: slides[slide_id] for key, slide_id in slide_ids.items()}
