"""A model, with the user's choice of streams and language, reading a clip or a batch of windows."""

import logging
from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

from espnet_ext.errors import ClipError, UserError
from espnet_ext.inference.model import Clip, Context, Hypothesis, Model, StreamChoice
from espnet_ext.media.clock import FPS
from espnet_ext.slides.glossary import Glossary
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.passage import Passage
from espnet_ext.talk.windows import PARAGRAPHS, SENTENCES, Span

log = logging.getLogger(__name__)


class Request(NamedTuple):
    excerpt: Excerpt
    glossary: Glossary | None = None
    language: str | None = None


def _key(clip: Clip) -> bytes:
    return (b"" if clip.samples is None else clip.samples.tobytes()) + (
        clip.lips.frames.tobytes() if clip.lips else b""
    )


class Reader:
    def __init__(self, model: Model, streams: StreamChoice | None = None, language: str | None = None) -> None:
        self.model, self.can = model, model.capabilities
        self.streams = self.can.choose_streams(streams)
        if self.can.streams[0] not in ("both", self.streams):
            log.warning("The model is meant for %s alone, and may read the other stream badly.", self.can.streams[0])
        if language and language not in self.can.languages:
            known = f"Give one of: {', '.join(self.can.languages)}." if self.can.languages else "Leave out --language."
            raise UserError(f"This model has no language '{language}'. {known}")
        self.language = language or self.can.language
        self.crop = None if self.streams == "audio" else self.can.crop
        self.rule = (PARAGRAPHS if self.can.long_form else SENTENCES).within(self.can.longest_s)
        self._latest: dict[bytes, Any] = {}

    def _encoded(self, clip: Clip, keep: bool = False) -> Any:
        """A window is encoded once for both its language and its words. Nothing else may push it out meanwhile."""
        if (key := _key(clip)) in self._latest:
            return self._latest[key]
        self.model.check(clip)
        # The language of the window after a batch is detected before that batch is read.
        if keep and len(self._latest) > self.can.batch_size:  # its keys and values go before the next are made
            del self._latest[next(iter(self._latest))]
        encoded = self.model.encode_window(clip)
        if keep:
            self._latest[key] = encoded
        return encoded

    def detect_languages(self, excerpt: Excerpt, spans: Sequence[Span]) -> list[dict[str, float]]:
        """For each span of the excerpt, the probability of each language."""
        encoded = self._encoded(Clip(excerpt.samples, excerpt.lips), keep=True)
        return self.model.detect_languages(encoded, [(span.start / FPS, span.stop / FPS) for span in spans])

    def detect_language(self, excerpt: Excerpt) -> dict[str, float]:
        """Of an excerpt by itself, padding and all, as the model learnt to judge it."""
        encoded = self._encoded(Clip(excerpt.samples, excerpt.lips))
        return self.model.detect_languages(encoded, [(0, self.rule.longest / FPS)])[0]

    def read_clips(self, clips: Sequence[Clip], contexts: Sequence[Context]) -> list[tuple[Hypothesis, Passage]]:
        encoded = list(map(self._encoded, clips))
        for clip in clips:
            self._latest.pop(_key(clip), None)
        found = self.model.search(encoded, contexts=contexts)
        return [(best, self._timed(own, best)) for own, (best,) in zip(encoded, found, strict=True)]

    def _timed(self, encoded: Any, best: Hypothesis) -> Passage:
        words, confidences = self.model.align_with_confidences(encoded, best) if best.text else ([], [])
        # A search that was stopped, in a loop or at its length bound, has left the rest unread.
        unread_s = [words[-1].start_s if words else 0.0] if best.cut else []
        languages = [best.language] * len(words)
        return Passage(words, list(best.proposals), unread_s, languages=languages, confidences=list(confidences))

    def read(self, requests: Sequence[Request]) -> list[Passage]:
        """With times from each excerpt's start. A result depends neither on the others nor on earlier calls."""
        return [passage for batch in batched(requests, self.can.batch_size) for passage in self._read_batch(batch)]

    def _read_batch(self, requests: Sequence[Request]) -> list[Passage]:
        clips = [Clip(each.excerpt.samples, each.excerpt.lips) for each in requests]
        contexts = [Context(each.language, glossary=each.glossary, long_form=True) for each in requests]
        try:
            return [passage for _, passage in self.read_clips(clips, contexts)]
        except ClipError:  # too few frames for the model's subsampling
            return [self._read_batch([each])[0] for each in requests] if len(requests) > 1 else [Passage()]
