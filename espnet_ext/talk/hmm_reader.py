"""Reading windows with a packed model of hmm1."""

from collections.abc import Sequence
from pathlib import Path

from espnet_ext.inference.hmm_recogniser import HmmRecogniser
from espnet_ext.inference.packed import StreamChoice
from espnet_ext.slides.glossary import Glossary
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.journal import identity
from espnet_ext.talk.passage import Passage
from espnet_ext.talk.windows import SENTENCES, Span


class HmmReader:
    rule = SENTENCES
    is_whisper = False
    language: str | None = None

    def __init__(self, recogniser: HmmRecogniser, folder: Path, streams: StreamChoice | None) -> None:
        self._recogniser = recogniser
        self.streams = recogniser.choose_streams(streams)
        self.crop = None if self.streams == "audio" else recogniser.crop_settings
        self.identity = [identity(folder), [each.model_dump() for each in recogniser.searches.values()], self.streams]

    def detect_languages(self, excerpt: Excerpt, spans: Sequence[Span]) -> list[dict[str, float]]:
        return [{} for _ in spans]

    def read(self, excerpt: Excerpt, glossary: Glossary | None, language: str | None) -> Passage:
        words = self._recogniser.read_words(excerpt.lips, excerpt.samples)
        return Passage([word._replace(text=f" {word.text}") for word in words])
