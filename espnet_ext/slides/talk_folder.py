"""Keeping a talk's slides in a folder. They replace those of another source only if nobody has changed these."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from espnet_ext.errors import UserError, name_some
from espnet_ext.files import remove, replacing, write_text
from espnet_ext.slides.folder import TEXT, TIMES, Record, open_for_writing, picture_path, text_path, write_record
from espnet_ext.slides.ocr import Ocr
from espnet_ext.slides.pictures import write_picture
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.text_file import format_slide, read_slide, write_slide

_UNFINISHED = ".unfinished"  # what OCR has read so far, for a run that is killed


class TalkFolder:
    def __init__(self, folder: Path, source: str) -> None:
        """``source``: a digest of the file that is to be read."""
        self._folder, self._source = folder, source
        self._record = open_for_writing(folder, for_clips=False)
        self._pictures: dict[Slide, list[Path]] = {}

    @property
    def is_current(self) -> bool:
        return self._record.finished and self._record.source == self._source

    def check(self) -> None:
        """Refuses a folder in which the user's text or times would be lost, or pass for those of this source."""
        if self._record.source == self._source:
            return
        files = sorted([*(self._folder / TEXT).glob("[!.]*.txt"), *self._folder.glob(TIMES)])
        if own := [self._name(path) for path in files if not self._is_untouched(path)]:
            raise UserError(
                f"{self._folder} holds other slides, with files that may be your work: {name_some(own)}. "
                "They are kept. Choose another folder, or delete that one."
            )

    def read_picture(self, rgb: np.ndarray, ocr: Ocr) -> Slide:
        """Keeps the picture and its text as soon as it is read."""
        text = self._folder / _UNFINISHED / f"{_digest(rgb.tobytes())}.txt"
        if not text.exists():
            slide = ocr.read(rgb)
            write_picture(text.with_suffix(".png"), rgb)
            write_slide(text, slide)
        slide = read_slide(text)
        self._pictures.setdefault(slide, []).append(text.with_suffix(".png"))
        return slide

    def store(self, slides: Mapping[str, Slide], times: Sequence[tuple[str, float, float]]) -> None:
        """``slides`` are by id, and ``times`` has each showing's id, start and end."""
        self.check()  # the user may have been at work meanwhile
        if self._record.source != self._source:
            write_record(self._folder, self._record.model_copy(update={"finished": False}))
            for path in filter(self._is_untouched, [*self._folder.glob("*/*"), self._folder / TIMES]):
                path.unlink()
        texts = {text_path(self._folder, slide_id): format_slide(slide) for slide_id, slide in slides.items()}
        if times:
            texts[self._folder / TIMES] = "".join(f"{name} {start:.1f} {end:.1f}\n" for name, start, end in times)
        pictures = {
            picture_path(self._folder, slide_id): self._pictures[slide].pop(0)
            for slide_id, slide in slides.items()
            if self._pictures.get(slide) and self._pictures[slide][0].exists()
        }
        record = Record(
            source=self._source,
            written={self._name(path): _digest(text.encode()) for path, text in texts.items()}
            | {self._name(path): _digest(read.read_bytes()) for path, read in pictures.items()},
            word_lists=[slide_id for slide_id, slide in slides.items() if slide.is_list],
        )
        write_record(self._folder, record)
        (self._folder / TEXT).mkdir(exist_ok=True)
        for path, text in texts.items():
            if not path.exists():
                write_text(path, text)
        for path, read in pictures.items():
            if not path.exists():
                with replacing(path) as scratch:
                    shutil.copyfile(read, scratch)
        write_record(self._folder, record.model_copy(update={"finished": True}))
        remove(self._folder / _UNFINISHED)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()

    def _is_untouched(self, path: Path) -> bool:
        digest = self._record.written.get(self._name(path))
        return digest is not None and path.is_file() and digest == _digest(path.read_bytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
