"""All that was read from a recording, and the forms in which it is written."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from espnet_ext.datadir.utterance import Word
from espnet_ext.inference.model import StreamChoice
from espnet_ext.subtitles.cues import make_cues
from espnet_ext.subtitles.formats import Cue, as_srt, as_vtt
from espnet_ext.talk.corrections import Correction
from espnet_ext.talk.passage import Passage


class SlideShown(NamedTuple):
    name: str
    title: str
    times_s: list[tuple[float, float]]  # when it was on screen; empty for a PDF, a picture or a word list


@dataclass(frozen=True)
class Transcription:
    text: str
    words: list[Word]  # each with its punctuation, and the space before it if any
    corrections: list[Correction]
    slides: list[SlideShown]
    languages: list[str | None]  # of each word
    streams: StreamChoice  # those that were read
    length_s: float
    notes: tuple[str, ...]  # on what was missing
    draft: Passage  # as the model wrote it, with every change that was weighed

    @property
    def language(self) -> str | None:
        """The one that is spoken for longest."""
        spoken_s: dict[str | None, float] = defaultdict(float)
        for word, language in zip(self.words, self.languages, strict=True):
            spoken_s[language] += word.end_s - word.start_s
        return max(spoken_s, key=spoken_s.__getitem__, default=None)

    def cues(self) -> list[Cue]:
        """Each is in one language, and has that script's width."""
        pairs = zip(self.words, self.languages, strict=True)
        runs = [[word for word, _ in run] for _, run in groupby(pairs, key=lambda pair: pair[1])]
        ends_s = [*(later[0].start_s for later in runs[1:]), self.length_s]
        terms = {each.term for each in self.corrections}
        return [cue for run, end_s in zip(runs, ends_s, strict=False) for cue in make_cues(run, terms, end_s)]

    def as_srt(self) -> str:
        return as_srt(self.cues())

    def as_vtt(self) -> str:
        return as_vtt(self.cues())

    def as_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "language": self.language,
            "streams": self.streams,
            "length_s": self.length_s,
            "words": [
                word._asdict() | {"text": word.text.strip(), "language": language}
                for word, language in zip(self.words, self.languages, strict=True)
            ],
            "corrections": [correction._asdict() for correction in self.corrections],
            "slides": [slide._asdict() for slide in self.slides],
        }
