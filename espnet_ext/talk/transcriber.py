"""From a recording of any length to its timed words, with any model."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from espnet_ext.datadir.region import parse_region
from espnet_ext.errors import ClipError, UserError, name_some
from espnet_ext.inference.loading import load_model
from espnet_ext.inference.model import Clip, Context, Model, StreamChoice
from espnet_ext.lips.clip import Lips
from espnet_ext.media.clock import FPS
from espnet_ext.media.long_sound import SoundCursor
from espnet_ext.media.part import WHOLE, Part
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.supplied import SlideTexts, is_supplied, read_supplied
from espnet_ext.slides.terms import slide_terms
from espnet_ext.slides.timeline import Timeline
from espnet_ext.slides.word_list import read_word_list
from espnet_ext.talk.corrections import Correction, apply_changes
from espnet_ext.talk.deck import Deck
from espnet_ext.talk.excerpt import Excerpt, read_samples
from espnet_ext.talk.hardware import locate_or_choose
from espnet_ext.talk.journal import Journal, identity, open_journal
from espnet_ext.talk.meter import clock, meter
from espnet_ext.talk.passage import Passage, join_passages
from espnet_ext.talk.progression import read_windows
from espnet_ext.talk.reader import Reader
from espnet_ext.talk.sources import FileSource, LipWindows, Source, array_source
from espnet_ext.talk.speech import Speech, find_speech
from espnet_ext.talk.spelling import tidy_passage
from espnet_ext.talk.talk_slides import SlideReader
from espnet_ext.talk.transcription import Transcription
from espnet_ext.talk.windows import Span, Window, plan_windows
from espnet_ext.text.language import is_japanese
from espnet_ext.text.script import Script, in_script, to_script

log = logging.getLogger(__name__)

LONG_FOR_A_SENTENCE_S = 60


class _Draft(NamedTuple):
    """As the model wrote it."""

    passage: Passage
    streams: StreamChoice
    length_s: float
    notes: tuple[str, ...]
    text: str | None = None  # of a recording that was read as one clip
    track: int | None = None


def _in_script(correction: Correction, script: Script, terms: Collection[str]) -> Correction:
    term, written = correction.term, correction.written
    return correction._replace(
        term=term if term in terms else to_script(term, script),
        heard=to_script(correction.heard, script),
        written=written and in_script(written, script, terms),
    )


def load(
    model: str | Path | None = None,
    device: str | None = None,
    language: str | None = None,
    script: Script | None = None,
    streams: StreamChoice | None = None,
    **search: Any,
) -> "Transcriber":
    """``model`` is a folder, an archive, a URL or a hub name; by default, a Whisper that suits the machine.

    ``device`` defaults to a GPU if there is one. ``search`` changes the model's own settings, as ``beam_size=1`` does.
    """
    if script not in (None, *get_args(Script)):
        raise UserError(f"There is no script {script!r}. Give {' or '.join(get_args(Script))}.")
    folder = locate_or_choose(model, device)
    return Transcriber(
        load_model(folder, device, search), language, script, streams, [identity(folder), device, search]
    )


class Transcriber:
    """Progress is kept on disk until ``transcribe`` returns or, in a ``with`` block, until that ends well."""

    def __init__(
        self,
        model: Model,
        language: str | None = None,
        script: Script | None = None,
        streams: StreamChoice | None = None,
        origin: Any = None,
    ) -> None:
        """``origin`` is JSON that changes whenever the model does. Without it, no progress is kept."""
        self.model, self._reader, self._script, self._origin = model, Reader(model, streams, language), script, origin
        self.slide_reader = SlideReader()
        self._journals: list[Journal] = []
        self._in_block = False

    def __enter__(self) -> Self:
        self._in_block = True
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._in_block = False
        self.slide_reader.ocr.close()
        if error is None:
            self.discard_progress()

    def discard_progress(self) -> None:
        """Of the recordings read so far, once their results are safe."""
        while self._journals:
            self._journals.pop().discard()

    def transcribe(
        self,
        recording: str | Path | np.ndarray | Lips | Clip,
        slides: str | Path | bool | None = None,
        region: Sequence[float] | None = None,
        landmarks: str | Path | None = None,
        mouth: bool | None = None,
        terms: str | Path | Sequence[str] | None = None,
        track: int | None = None,
        split: bool = False,
        start_s: float = 0.0,
        end_s: float | None = None,
    ) -> Transcription:
        """A ``ClipError`` says why if the recording cannot be read.

        Args:
            recording: a file; sound at 16 kHz, in [-1, 1]; lip crops, uint8 (frames, side, side, 3); or a ``Clip``.
            slides: a video, deck, picture or word list; True looks in the recording's picture, and False uses none.
            region: left, top, right and bottom of the speaker's face, in fractions of the picture.
            landmarks: a file of 68 points a frame, instead of tracking.
            mouth: whether the video is already cropped to the mouth; by default, as in training.
            terms: your own words, or a file of them, which are used beside the slides.
            track: the audio track, counted from 1.
            split: read it in windows that end at pauses, even if the model could read it whole.
            start_s, end_s: the part to read. Times still count from the recording's start.
        """
        can, reader = self.model.capabilities, self._reader
        part = Part(start_s, end_s)
        box = None if region is None else parse_region(",".join(map(str, region)))
        given = Path(slides) if isinstance(slides, str | Path) else None
        if (given or terms) and not can.takes_slides:
            raise UserError("This model takes no slides or terms. Leave out --slides and --terms, or --model.")
        word_list = (
            read_word_list(Path(terms)) if isinstance(terms, str | Path) else Slide(tuple(terms or ()), is_list=True)
        )
        own_terms, landmarks = slide_terms(word_list) if terms else [], Path(landmarks) if landmarks else None
        uses_slides = can.wants_slides if slides is None else bool(slides) and can.takes_slides
        with nullcontext() if self._in_block else self, ExitStack() as held:
            source: Source
            if isinstance(recording, str | Path):
                source = FileSource(Path(recording), track, box, landmarks, mouth, part)
            else:
                source = held.enter_context(array_source(recording, part))
            if start_s and start_s >= source.outline.length_s:
                raise ClipError(f"The recording ends at {clock(source.outline.length_s)}. Give an earlier start.")
            journal, notes, decks = Journal(), list[str](), list[Deck]()
            if self._origin and isinstance(source, FileSource):
                settings = [reader.streams, reader.language, uses_slides, own_terms, track, box, mouth, split]
                settings += [] if part == WHOLE else [repr(part)]
                files = [identity(given), identity(landmarks)]
                journal = held.enter_context(open_journal(source.path, [self._origin, settings, files]))

            def read_deck() -> Deck | None:
                timeline, start_s = (
                    self.slide_reader.read(source, given, journal, notes) if uses_slides else (Timeline([]), 0)
                )
                decks.extend([Deck(timeline, start_s, own_terms)] if timeline.slides or own_terms else [])
                return decks[0] if decks else None

            is_short = not (split or can.long_form or part != WHOLE) and source.outline.length_s <= can.longest_s
            if is_short and not (can.hallucinates and not self._find_speech(source, journal).spans):
                context = self._clip_context(read_deck(), given, own_terms)
                draft = journal.recall("clip", _Draft, partial(self._read_clip, source, context))
            else:
                draft = self._read_talk(source, journal, read_deck)
            self._journals.append(journal)  # that of a recording which failed is kept, for the next try
            return self._finished(draft, decks[0] if decks else None, notes, part.first_frame / FPS)

    def _clip_context(self, deck: Deck | None, given: Path | None, own_terms: Sequence[str]) -> Context:
        """One slide is given to the model as a recipe gives it."""
        language = self._reader.language
        if deck is None:
            return Context(language)
        if own_terms or len(deck.slides) > 1:
            return Context(language, glossary=deck.glossary())
        is_text = given and is_supplied(given)
        return Context(language, read_supplied(given) if given and is_text else SlideTexts(deck.slides[0]))

    def _read_clip(self, source: Source, context: Context) -> _Draft:
        reader = self._reader
        clip, notes = source.whole(reader.streams, reader.crop, reader.can.longest_s)
        ((best, passage),) = reader.read_clips([clip], [context])
        if clip.frames > LONG_FOR_A_SENTENCE_S * FPS:
            notes = (*notes, "The file was read as one sentence. If it holds several, add --split.")
        return _Draft(passage, clip.streams, clip.frames / FPS, notes, best.text)

    def _find_speech(self, source: Source, journal: Journal) -> Speech:
        def find() -> Speech:
            if not source.outline.has_sound and self._reader.crop and "video" in self._reader.can.streams:
                return Speech([], min(source.picture_frames(), source.part.stop_frame))
            if not (source.outline.has_sound or isinstance(source, FileSource)):
                raise ClipError("The arrays have no sound.")
            with meter(f"{source.path.name}: finding speech", source.outline.length_s) as report:
                return find_speech(source.path, report, source.track, source.part)

        return journal.recall("speech", Speech, find)

    def _read_talk(self, source: Source, journal: Journal, read_deck: Callable[[], Deck | None]) -> _Draft:
        reader = self._reader
        lips = source.lip_windows(reader.crop) if reader.crop else None
        if reader.streams == "video" and not lips:
            if not isinstance(source, FileSource):
                raise ClipError("The arrays have no video.")
            raise ClipError(f"{source.path} has no video stream. Give a video of the speaker.")
        speech = self._find_speech(source, journal)
        has_sound = bool(speech.spans) and reader.streams != "video"
        lips_alone = not speech.spans and lips and "video" in reader.can.streams
        first = source.part.first_frame
        spans = [Span(first, speech.frames)] if lips_alone and first < speech.frames else speech.spans
        windows = plan_windows(spans, speech.frames, reader.rule, first)
        deck, sound = read_deck() if windows else None, SoundCursor(source.path, speech.track) if has_sound else None
        passage = join_passages(self._read_windows(source.path, windows, sound, lips, deck, journal))
        if lips and not has_sound and windows and not passage.lip_frames:
            raise ClipError(lips.problem or f"No face found in {source.path}.")
        notes = (*speech.notes, *dict.fromkeys(passage.notes), *self._remarks(passage, windows, has_sound))
        streams: StreamChoice = "audio" if not passage.lip_frames else "both" if has_sound else "video"
        return _Draft(passage, streams, max(0, speech.frames - first) / FPS, notes, track=speech.track)

    def _finished(self, draft: _Draft, deck: Deck | None, notes: Sequence[str], start_s: float) -> Transcription:
        passage, script = draft.passage, self._script or self.model.capabilities.script
        respelt, corrections = apply_changes(passage, self.model.accept(passage.text, passage.changes))
        terms = set(deck.terms_in(script) if deck and script else ())
        tidy = tidy_passage(respelt, script, terms)
        text = tidy.text.strip() if draft.text is None else draft.text
        is_chinese = not is_japanese(text)  # if it has Han characters at all
        return Transcription(
            in_script(text, self._script, terms) if self._script and draft.text else text,
            tidy.words,
            [_in_script(each, script, terms) if is_chinese and script else each for each in corrections],
            deck.shown() if deck else [],
            tidy.languages,
            draft.streams,
            draft.length_s,
            (*notes, *draft.notes),
            passage,
            tidy.confidences,
            start_s,
            track=draft.track,
        )

    def _read_windows(
        self,
        path: Path,
        windows: Sequence[Window],
        sound: SoundCursor | None,
        lips: LipWindows | None,
        deck: Deck | None,
        journal: Journal,
    ) -> Iterator[tuple[Span, Passage]]:
        def cut(span: Span) -> Excerpt:
            samples = read_samples(sound, span) if sound else None
            seen = lips.read(span) if lips else None
            return Excerpt(span.start, span.frames, samples, seen, lips.note if lips else None)

        spoken = self._reader.language
        with meter(f"{path.name}: transcribing", windows[-1].extent.stop / FPS if windows else 0) as report:
            for span, passage in read_windows(self._reader, windows, cut, deck, journal):
                for word, language in zip(passage.words, passage.languages, strict=True):
                    if language != spoken:
                        spoken, since = language, clock(word.start_s)
                        log.info("%s: from %s the language is %s. --language fixes it.", path.name, since, language)
                report(span.stop / FPS)
                yield span, passage

    def _remarks(self, whole: Passage, windows: Sequence[Window], has_sound: bool) -> Iterator[str]:
        if not windows:
            yield "No speech was found."
        elif self._reader.streams == "both" and not has_sound:
            yield "Going on with the lips alone, since the sound has no speech."
        elif self._reader.streams == "both":
            share = whole.lip_frames / sum(each.heard.frames for window in windows for each in window.stretches)
            if share < 0.95:
                yield f"A face was found for {100 * share:.0f} % of the speech. Only the sound is used for the rest."
        if whole.unread_s:
            yield f"Some speech gave no words, at {name_some(map(clock, whole.unread_s))}."
