"""The drawn faces of the mini corpus saying one word each, with a generated slide for each held-out clip.

From random weights, Whisper would take many minutes to learn where it is in a sentence, with and without a prompt.
A slide has two words as its text and two as its picture keywords. One of the four is the word that is said.
"""

from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Literal

from pydantic import Field

from espnet_ext.corpora.generated import mini
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.files import replacing

_SLIDE_SIZE, _LETTER_PX = (480, 270), 44


class Options(mini.Options):
    test_clips: int = Field(default=60, ge=1, description="number of clips to generate for test")
    slides: Literal["text", "pictures"] = Field(
        default="text", description="text (default): supplied as text and keywords; pictures: drawn, for OCR to read"
    )


def prepare(corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
    """The sets train, dev and test."""
    sets = mini.generate((corpus or downloads) / "mini_talks", options, words=(1, 1))
    held_out = {name: [_with_slide(row, options) for row in sets[name]] for name in ("dev", "test")}
    return {"train": sets["train"], **held_out}


def _with_slide(row: Utterance, options: Options) -> Utterance:
    from espnet_ext.corpora.generated.drawn_speech import VOCABULARY
    from espnet_ext.slides.supplied import write_supplied

    random = Random(f"{options.corpus_seed} {row.id} slide")
    said = str(row.text)
    shown = [said, *random.sample(sorted(VOCABULARY.keys() - {said}), 3)]
    random.shuffle(shown)
    lines, keywords = shown[:2], shown[2:]
    folder = row.source.parents[1] / "slides"
    if options.slides == "text":
        return replace(row, slide=write_supplied(folder, lines, keywords))
    picture = folder / f"{'_'.join(lines)}.png"
    if not picture.exists():
        draw_slide(picture, lines)
    return replace(row, slide=picture)


def draw_slide(path: Path, lines: list[str]) -> None:
    from PIL import Image, ImageDraw

    picture = Image.new("RGB", _SLIDE_SIZE, "white")
    ImageDraw.Draw(picture).multiline_text((40, 30), "\n".join(lines), "black", font_size=_LETTER_PX, spacing=24)
    with replacing(path) as scratch:
        picture.save(scratch)
