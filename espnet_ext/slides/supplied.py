"""A slide that comes with its corpus as text: ``x.txt``, and perhaps ``x.keywords.txt`` and ``x.summary.txt``."""

import hashlib
import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from espnet_ext.errors import UserError
from espnet_ext.slides.folder import keep_or_write
from espnet_ext.slides.settings import KINDS, Kind
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.terms import slide_terms
from espnet_ext.slides.text_file import read_slide
from espnet_ext.text.script import Script, script_of


class SlideTexts(NamedTuple):
    slide: Slide
    keywords: tuple[str, ...] = ()  # what its pictures show
    summary: tuple[str, ...] = ()  # its text as a language model rewrote it

    def of(self, kind: Kind) -> tuple[str, ...]:
        return self.slide.lines if kind == "ocr" else getattr(self, kind)

    def only(self, kinds: Sequence[Kind]) -> "SlideTexts":
        """With the summary among the keywords."""
        keywords = tuple(word for kind in kinds if kind != "ocr" for word in self.of(kind))
        return SlideTexts(self.slide if "ocr" in kinds else Slide(()), keywords)

    def terms(self, lines_are_terms: bool = False) -> tuple[str, ...]:
        return _terms(self, lines_are_terms)

    def terms_in(self, script: Script, lines_are_terms: bool = False) -> tuple[str, ...]:
        """None, unless the slide is in that script."""
        return self.terms(lines_are_terms) if script_of([*self.slide.lines, *self.keywords]) == script else ()


@lru_cache(maxsize=1024)
def _terms(texts: SlideTexts, lines_are_terms: bool) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys([*(texts.slide.lines if lines_are_terms else slide_terms(texts.slide)), *texts.keywords])
    )


def is_supplied(slide: Path) -> bool:
    return slide.suffix.lower() == ".txt"


def _beside(path: Path, kind: Kind) -> Path:
    return path.with_suffix(f".{kind}.txt")


def read_supplied(path: Path) -> SlideTexts:
    keywords, summary = (read_slide(file).lines if (file := _beside(path, kind)).exists() else () for kind in KINDS[1:])
    return SlideTexts(read_slide(path), keywords, summary)


def write_supplied(folder: Path, lines: Sequence[str], keywords: Sequence[str], summary: Sequence[str] = ()) -> Path:
    """The name comes from what was given, so equal slides share their files, and a correction is never replaced."""
    digest = hashlib.sha256(json.dumps([lines, keywords, summary]).encode()).hexdigest()[:12]
    path = folder / f"{digest}.txt"
    try:
        for kind, words in zip(KINDS[1:], (keywords, summary), strict=True):
            if words:
                keep_or_write(_beside(path, kind), Slide(tuple(words)))
        keep_or_write(path, Slide(tuple(lines)))
    except OSError as error:
        raise UserError(f"Cannot write the slides' text in {folder}: {error.strerror}.") from None
    return path
