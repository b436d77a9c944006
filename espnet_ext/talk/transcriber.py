"""From a recorded talk to its timed words."""

import contextlib
import io
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from espnet_ext.datadir.utterance import Region
from espnet_ext.errors import ClipError, UserError, name_some
from espnet_ext.inference.file_recogniser import FileRecogniser
from espnet_ext.inference.packed import StreamChoice, is_hmm, is_whisper
from espnet_ext.media.clock import FPS
from espnet_ext.media.long_sound import Outline, SoundCursor, read_outline
from espnet_ext.media.video import stored_frame_times
from espnet_ext.slides.acceptance import accept
from espnet_ext.slides.ocr import Ocr
from espnet_ext.slides.terms import slide_terms
from espnet_ext.slides.timeline import Timeline, read_timeline
from espnet_ext.slides.word_list import read_word_list
from espnet_ext.talk.corrections import apply_changes
from espnet_ext.talk.deck import Deck
from espnet_ext.talk.excerpt import Excerpt, LipSource, read_samples
from espnet_ext.talk.hardware import locate_or_choose
from espnet_ext.talk.journal import Journal, identity, open_journal
from espnet_ext.talk.meter import clock, meter
from espnet_ext.talk.passage import Passage, join_passages
from espnet_ext.talk.progression import read_windows
from espnet_ext.talk.reader import Reader
from espnet_ext.talk.speech import Speech, find_speech
from espnet_ext.talk.spelling import tidy_passage
from espnet_ext.talk.transcript import Talk
from espnet_ext.talk.windows import Span, Window, plan_windows
from espnet_ext.text.script import Script, to_script

log = logging.getLogger(__name__)

SHORT_S = 30  # a shorter recording is not worth ending the OCR process for


class Transcriber:
    """``with Transcriber.load() as transcriber: talk = transcriber.transcribe("talk.mp4")``.

    Progress is kept on disk until the block ends without an exception, so write the results inside it.
    """

    def __init__(
        self, reader: Reader, script: Script = "simplified", sentence_recogniser: FileRecogniser | None = None
    ) -> None:
        self.sentence_recogniser = sentence_recogniser  # the model, if it is of vsr1, avsr1 or hmm1
        self._reader, self._script = reader, script
        self._ocr = Ocr()
        self._journals: list[Journal] = []
        self._given: tuple[Any, Timeline] | None = None  # one file of slides often serves many recordings

    @classmethod
    def load(
        cls,
        model: str | Path | None = None,
        device: str | None = None,
        language: str | None = None,
        script: Script = "simplified",
        streams: StreamChoice | None = None,
        **search: Any,
    ) -> Self:
        """``model`` is a Whisper or any packed model; by default, a Whisper that suits the machine.

        ``search`` changes the model's own search settings, as ``beam_size=1`` does.
        """
        folder = locate_or_choose(model, device)
        if is_hmm(folder):
            from espnet_ext.inference.hmm_recogniser import HmmRecogniser
            from espnet_ext.talk.hmm_reader import HmmReader

            hmm = HmmRecogniser.load(folder, device, **search)
            return cls(HmmReader(hmm, folder, streams), script, hmm)
        with contextlib.redirect_stderr(io.StringIO()):  # ESPnet remarks on Flash Attention as it is imported
            if is_whisper(folder):
                from espnet_ext.inference.whisper.recogniser import WhisperRecogniser
                from espnet_ext.talk.whisper_reader import WhisperReader

                whisper = WhisperRecogniser.load(folder, device, **search)
                return cls(WhisperReader(whisper, folder, streams, language), script)
            from espnet_ext.inference.recogniser import Recogniser
            from espnet_ext.talk.sentence_reader import SentenceReader
        recogniser = Recogniser.load(folder, device, **search)
        assert isinstance(recogniser, Recogniser)
        return cls(SentenceReader(recogniser, folder, streams), script, recogniser)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._ocr.close()
        if error is None:
            self.discard_progress()

    def discard_progress(self) -> None:
        """Of the recordings read so far, once their results are safe."""
        while self._journals:
            self._journals.pop().discard()

    def transcribe(
        self,
        file: str | Path,
        slides: str | Path | bool = True,
        region: Sequence[float] | None = None,
        landmarks: str | Path | None = None,
        mouth: bool | None = None,
        terms: str | Path | None = None,
        track: int | None = None,
    ) -> Talk:
        """A ``ClipError`` says why if the file cannot be read.

        Args:
            slides: a video, deck, picture or word list; True looks in the recording's picture, and False uses none.
            region, landmarks, mouth: as for ``Recogniser.crop``.
            terms: a word list of your own, which is used beside the slides.
            track: the audio track, counted from 1.
        """
        path, reader = Path(file), self._reader
        given = None if isinstance(slides, bool) else Path(slides)
        if (given or terms) and not reader.is_whisper:
            raise UserError("Only a Whisper can use slides and terms. Leave out --slides and --terms, or --model.")
        own_terms = slide_terms(read_word_list(Path(terms))) if terms else []
        outline = read_outline(path, track)
        landmarks = Path(landmarks) if landmarks else None
        lips = self._lip_source(path, outline, Region(*region) if region else None, landmarks, mouth)
        settings = [
            reader.identity,
            bool(slides),
            identity(given),
            own_terms,
            track,
            region,
            identity(landmarks),
            mouth,
        ]
        with open_journal(path, settings) as journal:
            speech = journal.recall("speech", Speech, partial(self._find_speech, path, outline, lips, track))
            notes = list(speech.notes)
            has_sound = bool(speech.spans) and reader.streams != "video"
            lips_alone = not speech.spans and lips and not reader.is_whisper
            windows = plan_windows([Span(0, speech.frames)] if lips_alone else speech.spans, speech.frames, reader.rule)
            timeline, start_s = Timeline([]), 0.0
            if slides and windows and reader.is_whisper:
                timeline, start_s = self._read_slides(path, outline, given, journal, notes)
                if outline.length_s > SHORT_S:
                    self._ocr.close()
            deck = Deck(timeline, start_s, own_terms) if timeline.slides or own_terms else None
            sound = SoundCursor(path, speech.track) if has_sound else None
            draft = join_passages(self._read_windows(path, windows, sound, lips, deck, journal))
        if lips and not has_sound and windows and not draft.lip_frames:
            raise ClipError(lips.problem or f"No face found in {path}.")
        self._journals.append(journal)  # that of a recording which failed is kept, for the next try
        respelt, corrections = apply_changes(draft, accept(draft.text, draft.changes))
        in_script = set(deck.terms_in(self._script) if deck else ())
        tidy = tidy_passage(respelt, self._script, in_script)
        return Talk(
            tidy.words,
            [
                each if each.term in in_script else each._replace(term=to_script(each.term, self._script))
                for each in corrections
            ],
            deck.shown() if deck else [],
            tidy.languages,
            "audio" if not draft.lip_frames else "both" if has_sound else "video",
            speech.frames / FPS,
            (*notes, *dict.fromkeys(lips.notes if lips else ()), *self._remarks(draft, windows, has_sound)),
            draft,
        )

    def _lip_source(
        self, path: Path, outline: Outline, region: Region | None, landmarks: Path | None, mouth: bool | None
    ) -> LipSource | None:
        settings = self._reader.crop
        if settings is None or outline.picture_start_s is None:
            if self._reader.streams == "video":
                raise ClipError(f"{path} has no video stream. Give a video of the speaker.")
            return None
        changes: dict[str, object] = {"longest_clip_s": float("inf")}  # the windows bound it
        if mouth is not None or landmarks:
            changes["source"] = "mouth" if mouth else "face"
        return LipSource(path, outline.picture_start_s, settings.model_copy(update=changes), region, landmarks)

    def _find_speech(self, path: Path, outline: Outline, lips: LipSource | None, track: int | None) -> Speech:
        if not outline.has_sound and lips and not self._reader.is_whisper:
            last_s = stored_frame_times(path).max(initial=0) + (outline.picture_start_s or 0)
            return Speech([], round(last_s * FPS) + 1)
        with meter(f"{path.name}: finding speech", outline.length_s) as report:
            return find_speech(path, report, track)

    def _read_slides(
        self, path: Path, outline: Outline, given: Path | None, journal: Journal, notes: list[str]
    ) -> tuple[Timeline, float]:
        """The slides, and when in the recording their times begin."""
        folder = journal.folder and journal.folder / "slides"
        if given and given.resolve() != path.resolve():
            if self._given is None or self._given[0] != identity(given):
                try:
                    self._given = identity(given), read_timeline(given, self._ocr, folder)
                except ClipError as error:
                    raise UserError(str(error)) from None  # the fault is not this recording's
            if not any(slide.lines or slide.unread for slide in self._given[1].slides):
                notes.append(f"{given} has no text, so no slides are used.")
            return self._given[1], 0.0
        if outline.picture_start_s is None:
            return Timeline([]), 0.0
        if outline.length_s > SHORT_S:
            log.info("%s: looking for slides in the picture.", path.name)
        try:
            timeline = read_timeline(path, self._ocr, folder)
        except ClipError as error:
            notes.append(f"Going on without slides. {error}")
            return Timeline([]), 0.0
        if outline.length_s > SHORT_S:
            log.info("%s: slides found: %d.", path.name, len(timeline.slides))
        return timeline, outline.picture_start_s

    def _read_windows(
        self,
        path: Path,
        windows: Sequence[Window],
        sound: SoundCursor | None,
        lips: LipSource | None,
        deck: Deck | None,
        journal: Journal,
    ) -> Iterator[tuple[Span, Passage]]:
        def cut(span: Span) -> Excerpt:
            samples = read_samples(sound, span) if sound else None
            return Excerpt(span.start, span.frames, samples, lips.read(span) if lips else None)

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
