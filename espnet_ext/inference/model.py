"""The interface of every recogniser. Recipes, ``avsr decode`` and ``avsr transcribe`` reach a model only through it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from espnet_ext.config import Settings, parse_settings
from espnet_ext.datadir.utterance import Word
from espnet_ext.errors import ClipError, UserError, name_some
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.settings import CropSettings
from espnet_ext.media.clock import FPS, SAMPLES_PER_FRAME
from espnet_ext.text.script import WIDE, Script

if TYPE_CHECKING:
    from espnet_ext.slides.glossary import Glossary
    from espnet_ext.slides.proposals import Change
    from espnet_ext.slides.supplied import SlideTexts

StreamChoice = Literal["audio", "video", "both"]

# Attention's memory grows with the square of the length. The longest known test clip (CN-CVS) is 356 s.
LONGEST_UTTERANCE_S = 400
_WORD = re.compile(rf" ?(?:[{WIDE}]|[^ {WIDE}]+)")


@dataclass(frozen=True)
class Capabilities:
    streams: tuple[StreamChoice, ...]  # all that it can read; the first is read by default
    crop: CropSettings | None = None  # None if it reads no lips
    longest_s: float = LONGEST_UTTERANCE_S  # of a clip
    long_form: bool = False  # it was trained on windows of several sentences
    takes_slides: bool = False
    wants_slides: bool = False  # even if the user names none
    lines_are_terms: bool = False  # it was scored on slides that are word lists
    languages: tuple[str, ...] = ()  # that it can be told to write
    language: str | None = None  # its own; if it has none, it detects one of those
    script: Script | None = None  # into which its Chinese is put; None leaves it as it is
    punctuates: bool = False  # and writes digits, so its text is folded for scoring
    hallucinates: bool = False  # it may skip a sentence, or invent one where nobody speaks
    batch_size: int = 1  # of a talk's windows, which are encoded one by one and searched together
    adapts_on_s: int = 0  # the most of one speaker's speech that ``adapted`` takes; 0 if it does not adapt

    def choose_streams(self, wanted: StreamChoice | None) -> StreamChoice:
        if wanted not in (None, *self.streams):
            raise UserError(
                f"This model cannot read {wanted}: its choice of streams is {' or '.join(self.streams)}. "
                "Leave out --streams, or use another model."
            )
        return wanted or self.streams[0]


class Clip(NamedTuple):
    """A stream that is None is missing."""

    samples: np.ndarray | None = None  # float32 at 16 kHz, in [-1, 1]
    lips: Lips | None = None  # as the crop stage stores them

    @property
    def frames(self) -> int:
        return (
            len(self.lips.frames)
            if self.lips
            else 0
            if self.samples is None
            else len(self.samples) // SAMPLES_PER_FRAME
        )

    @property
    def streams(self) -> StreamChoice:
        return "audio" if self.lips is None else "video" if self.samples is None else "both"


class Context(NamedTuple):
    """What is known of a clip besides its streams. A model ignores what it cannot use."""

    language: str | None = None
    slide: "SlideTexts | None" = None
    glossary: "Glossary | None" = None  # the terms of a whole deck, in place of one slide
    long_form: bool = False  # the clip is a window of a talk: it may hold no speech, and needs punctuation


@dataclass(frozen=True)
class Hypothesis:
    text: str
    score: float = 0.0  # what ranks it
    scores: Mapping[str, float] = field(default_factory=dict)  # each scorer's part, without its weight
    tokens: Sequence[int] = ()  # the model's own, for ``align``
    confidences: tuple[float, ...] | None = None  # of each character but spaces, for ROVER
    language: str | None = None
    cut: bool = False  # by a bound on its length, or by the guard against loops
    proposals: Sequence["Change"] = ()  # of slides, by their places in the words that ``align`` gives


class Model[Encoded](ABC):
    """``Encoded`` is whatever the model keeps of one clip, for any number of searches."""

    capabilities: Capabilities

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, device: str | None, search: Mapping[str, Any]) -> Self:
        """From a packed model. ``search`` has the user's changes to its search settings."""

    @abstractmethod
    def encode(self, clips: Sequence[Clip]) -> Sequence[Encoded]:
        """The clips have passed ``check``. The result for one must not depend on the others."""

    def encode_window(self, clip: Clip) -> Encoded:
        """As ``encode``, for a window of a talk, where a model may save work at the price of a few other words."""
        return self.encode([clip])[0]

    @abstractmethod
    def search(
        self, encoded: Sequence[Encoded], settings: Any = None, contexts: Sequence[Context] = (), nbest: int = 1
    ) -> list[list[Hypothesis]]:
        """For each clip, from one to ``nbest`` hypotheses, the best first. ``settings`` default to the model's own."""

    @abstractmethod
    def align(self, encoded: Encoded, hypothesis: Hypothesis) -> list[Word]:
        """Forced alignment. A word has its punctuation, and the space before it if there is one."""

    def align_with_confidences(
        self, encoded: Encoded, hypothesis: Hypothesis
    ) -> tuple[list[Word], Sequence[float | None]]:
        """With each word's confidence, from 0 to 1: by default that of its least sure character, if the search says."""
        words, by_character = self.align(encoded, hypothesis), hypothesis.confidences or ()
        limits = list(accumulate((len("".join(word.text.split())) for word in words), initial=0))
        known = by_character if len(by_character) == limits[-1] else ()
        return words, [min(known[start:stop], default=None) for start, stop in pairwise(limits)]

    def check(self, clip: Clip) -> None:
        """A ``ClipError`` says why if the clip cannot be encoded."""
        can = self.capabilities
        if clip.frames > can.longest_s * FPS:
            raise ClipError(f"The clip is longer than {can.longest_s:g} s. Cut it into sentences.")
        if not clip.frames:
            raise ClipError("The clip has neither sound nor a face.")
        if clip.streams not in can.streams:
            raise ClipError(f"The clip has {clip.streams}, and this model reads {' or '.join(can.streams)}.")

    def adapted(self, clips: Iterable[Clip]) -> Self:
        """A copy that is fitted to the one speaker of these clips, without their transcripts."""
        return self

    def detect_languages(self, encoded: Encoded, spans_s: Sequence[tuple[float, float]]) -> list[dict[str, float]]:
        """For each span of the clip, the probability of each language."""
        return [{} for _ in spans_s]

    def accept(self, text: str, proposals: Sequence["Change"]) -> list["Change"]:
        """Which proposals are made, given the text of a whole talk."""
        return []

    def decode(self, clips: Sequence[Clip], contexts: Sequence[Context] = (), nbest: int = 1) -> list[list[Hypothesis]]:
        for clip in clips:
            self.check(clip)
        return self.search(self.encode(clips), None, contexts, nbest) if clips else []


def changed_settings[Kind: Settings](own: Kind, changes: Mapping[str, Any]) -> Kind:
    if unknown := sorted(changes.keys() - type(own).model_fields.keys()):
        raise UserError(
            f"This model's search has no {name_some(unknown)}. Its settings are {', '.join(type(own).model_fields)}."
        )
    return parse_settings(type(own), {**own.model_dump(), **changes}, "the search settings")


def timed_words(text: str, character_times: np.ndarray) -> list[Word]:
    """``character_times`` is (characters but spaces, 2): each one's start and end. A Han character is a word."""
    words = _WORD.findall(text)
    limits, character_times = np.cumsum([0, *(len(word.strip()) for word in words)]), character_times.round(3)
    starts, ends = character_times[limits[:-1], 0].tolist(), character_times[limits[1:] - 1, 1].tolist()
    return [Word(*each) for each in zip(words, starts, ends, strict=True)]
