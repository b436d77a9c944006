"""A slide as a plain file that people can correct: a line of text a line, with ``# `` before those of the title."""

import re
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.files import read_text, write_text
from espnet_ext.slides.slide import Slide
from espnet_ext.text.normalise import visible

_TITLE = re.compile(r"[#＃]+\s*")  # also as it is typed in Chinese, or in Markdown
MOST_BYTES = 5_000_000  # a book; the longest lists of terms are a hundredth of it
_UNREAD = "[Some print could not be read. Type it here, in place of this line.]"


def read_slide_text(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is larger than {MOST_BYTES // 10**6} MB. Keep only the slides' text or terms in it.")
    return visible(read_text(path)).replace("\xa0", " ")


def read_slide(path: Path) -> Slide:
    lines = [line.strip() for line in read_slide_text(path).splitlines() if line.strip()]
    title = [line[mark.end() :] for line in lines if (mark := _TITLE.match(line)) and mark[0] != line]
    body = [line.removeprefix("\\") for line in lines if not _TITLE.match(line) and line != _UNREAD]
    return Slide((*title, *filter(None, body)), len(title), unread=_UNREAD in lines)


def format_slide(slide: Slide) -> str:
    lines = [line for text in slide.lines if (line := " ".join(text.splitlines()).strip())]
    title = [f"# {line}" for line in lines[: slide.title_lines]]
    body = ["\\" * line.startswith(("#", "＃", "\\", _UNREAD)) + line for line in lines[slide.title_lines :]]
    return "".join(f"{line}\n" for line in title + body + [_UNREAD] * slide.unread)


def write_slide(path: Path, slide: Slide) -> None:
    write_text(path, format_slide(slide))
