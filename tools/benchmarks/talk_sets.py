"""Talks with known words, and where a transcript gets them wrong.

A talk is a folder with talk.mp4 and reference.tsv, whose rows are a start, an end and the words. An optional
slides.json lists each slide's checked "text", which then says what stands on the slides, in place of OCR.
"""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from talk_footage import lay_out, with_wrong_slides, write_talk

from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json, read_text
from espnet_ext.scoring.errors import aligned_units
from espnet_ext.slides.ocr import Ocr
from espnet_ext.slides.timeline import read_timeline
from espnet_ext.text.fold import fold, fold_sides
from espnet_ext.text.language import language_of
from espnet_ext.text.normalise import Unit, split_units


class KnownTalk(NamedTuple):
    name: str
    video: Path
    slides: Path  # a folder of them, as OCR read them from the video
    sentences: list[str]  # none, if the words are not known
    slide_text: list[str]

    @property
    def unit(self) -> Unit:
        return "char" if language_of(self.sentences) == "zh" else "word"


class Marks(NamedTuple):
    """For each unit of the reference, and then for its end."""

    units: list[str]
    wrong: np.ndarray  # 1 if it was substituted or deleted
    inserted: np.ndarray  # how many were inserted before it

    @property
    def errors(self) -> np.ndarray:
        return self.wrong + self.inserted


def _with_slides(name: str, video: Path, sentences: list[str], work: Path, slides_video: Path) -> KnownTalk:
    with Ocr() as ocr:
        slides = read_timeline(slides_video, ocr, work / "slides" / name).slides
    return KnownTalk(name, video, work / "slides" / name, sentences, [line for each in slides for line in each.lines])


def recorded_talk(folder: Path, work: Path) -> KnownTalk:
    reference, checked = folder / "reference.tsv", folder / "slides.json"
    rows = read_text(reference).splitlines() if reference.exists() else []
    sentences = [row.split("\t")[-1] for row in rows if row.strip()]
    talk = _with_slides(folder.name, folder / "talk.mp4", sentences, work, folder / "talk.mp4")
    return talk._replace(slide_text=[each["text"] for each in read_json(checked)]) if checked.exists() else talk


def joined_talk(folder: Path, work: Path, inset: Path | None = None, wrong_slides: bool = False) -> KnownTalk:
    """The clips end to end, under their own slides or under those of half a deck away."""
    clips, text, name = lay_out(folder), read_table(folder / "text"), f"{folder.parent.name}_{folder.name}"
    video = slides = write_talk(work / f"{name}.mp4", folder, clips, inset)
    if wrong_slides:
        name += "_wrong_slides"
        slides = write_talk(work / f"{name}.mp4", folder, with_wrong_slides(clips), fps=2)
    return _with_slides(name, video, [text[clip.id] for clip in clips], work, slides)


def mark(sentences: Sequence[str], transcript: str, unit: Unit) -> Marks:
    """The whole talk is aligned at once, so word times do not matter."""
    ((_, steps),) = aligned_units({"talk": "\n".join(sentences)}, {"talk": transcript}, unit, fold=True)
    units = [step.said for step in steps if step.said]
    wrong, inserted, place = np.zeros(len(units) + 1, int), np.zeros(len(units) + 1, int), 0
    for step in steps:
        (wrong if step.said else inserted)[place] += step.kind != "correct"
        place += bool(step.said)
    return Marks([*units, ""], wrong, inserted)


def sentence_starts(sentences: Sequence[str], unit: Unit) -> list[int]:
    """The first unit of each."""
    language = fold_sides({"talk": "\n".join(sentences)}, {})[2]
    lengths = (len(split_units(fold(sentence, language), unit)) for sentence in sentences[:-1])
    return list(accumulate(lengths, initial=0))
