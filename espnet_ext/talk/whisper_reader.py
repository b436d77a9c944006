"""Reading windows with any Whisper, with the terms of slides."""

from collections.abc import Sequence
from pathlib import Path

from espnet_ext.datadir.utterance import Word
from espnet_ext.errors import UserError
from espnet_ext.inference.packed import DESCRIPTION, StreamChoice
from espnet_ext.inference.whisper.biasing import NO_SPEECH, scored_changes
from espnet_ext.inference.whisper.engine import Heard
from espnet_ext.inference.whisper.punctuation import punctuate
from espnet_ext.inference.whisper.recogniser import Clip, WhisperRecogniser
from espnet_ext.inference.whisper.search import detect_language
from espnet_ext.inference.whisper.word_times import word_times
from espnet_ext.media.clock import FPS
from espnet_ext.slides.glossary import Glossary
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.journal import identity
from espnet_ext.talk.passage import Passage
from espnet_ext.talk.spelling import CHINESE
from espnet_ext.talk.windows import PARAGRAPHS, SENTENCES, Span

UNSURE_LOG_PROB = -1.0  # Whisper's own rule: with NO_SPEECH, it doubts that anyone speaks and is unsure of its words
_WINDOWS_KEPT = 2  # the language of the next window is detected before this one is read


class WhisperReader:
    is_whisper = True

    def __init__(
        self, recogniser: WhisperRecogniser, folder: Path, streams: StreamChoice | None, language: str | None
    ) -> None:
        if streams == "video" or (streams == "both" and not recogniser.reads_lips):
            can = "needs the sound" if recogniser.reads_lips else "reads no lips"
            raise UserError(f"This Whisper {can}, so it cannot take --streams {streams}. Leave that option out.")
        self._recogniser = recogniser
        self._latest: dict[bytes, Heard] = {}
        self.streams: StreamChoice = streams or ("both" if recogniser.reads_lips else "audio")
        self.crop = recogniser.crop if self.streams == "both" else None
        self.rule = SENTENCES if (folder / DESCRIPTION).is_file() else PARAGRAPHS
        self.language = language or recogniser.language or (None if recogniser.tokens.multilingual else "en")
        if self.language:
            recogniser.tokens.start(self.language)  # refuses one that the model does not know
        settings = [recogniser.search.model_dump(), recogniser.engine.precision]
        self.identity = [identity(folder), self.streams, self.language, settings]

    def _listen(self, excerpt: Excerpt) -> Heard:
        """A window is encoded once for both its language and its words."""
        assert excerpt.samples is not None
        key = excerpt.samples.tobytes() + (excerpt.lips.frames.tobytes() if excerpt.lips else b"")
        if key not in self._latest:
            if len(self._latest) == _WINDOWS_KEPT:  # its keys and values go before the next are made
                del self._latest[next(iter(self._latest))]
            self._latest[key] = self._recogniser.listen([Clip(excerpt.samples, excerpt.lips)])
        return self._latest[key]

    def detect_languages(self, excerpt: Excerpt, spans: Sequence[Span]) -> list[dict[str, float]]:
        engine, heard = self._recogniser.engine, self._listen(excerpt)
        return [detect_language(engine, heard.during(span.start / FPS, span.stop / FPS))[0] for span in spans]

    def read(self, excerpt: Excerpt, glossary: Glossary | None, language: str | None) -> Passage:
        assert excerpt.samples is not None
        engine, heard = self._recogniser.engine, self._listen(excerpt)
        terms = glossary.likeliest() if glossary and self._recogniser.reads_terms else ()
        ((best, *_),) = self._recogniser.decode([Clip(excerpt.samples, terms=terms)], language, heard)
        if best.no_speech > NO_SPEECH and best.log_prob / len(best.log_probs) < UNSURE_LOG_PROB:
            return Passage()
        ids = punctuate(engine, heard, language, best.tokens) if language in CHINESE else best.tokens
        changes = []
        if glossary and best.no_speech <= NO_SPEECH:
            changes = scored_changes(engine, heard, language, ids, glossary)
        timed = word_times(engine, heard, 0, engine.tokens.start(language), ids)
        words = [Word(word.text, word.start, word.end) for word in timed]
        # A search that was stopped, in a loop or at its length bound, has left the rest unread.
        return Passage(words, changes, [words[-1].start_s if words else 0.0] if best.cut else [])
