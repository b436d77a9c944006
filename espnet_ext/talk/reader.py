"""What a long recording needs of a model."""

from collections.abc import Sequence
from typing import Any, Protocol

from espnet_ext.inference.packed import StreamChoice
from espnet_ext.lips.settings import CropSettings
from espnet_ext.slides.glossary import Glossary
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.passage import Passage
from espnet_ext.talk.windows import Span, WindowRule


class Reader(Protocol):
    rule: WindowRule
    streams: StreamChoice
    crop: CropSettings | None  # None if it reads no lips
    is_whisper: bool  # it takes slides and a language, cannot do without sound, and may skip a sentence
    language: str | None
    identity: Any  # JSON values that change with whatever changes its words

    def detect_languages(self, excerpt: Excerpt, spans: Sequence[Span]) -> list[dict[str, float]]:
        """For each span of the excerpt, the probability of each language; empty if the model cannot tell."""

    def read(self, excerpt: Excerpt, glossary: Glossary | None, language: str | None) -> Passage:
        """With times from the excerpt's start. The result does not depend on earlier calls."""
