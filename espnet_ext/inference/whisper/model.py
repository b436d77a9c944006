"""Any Whisper. The prompt, the slide encoder, biasing and the retry meet here. Only lips bring in ESPnet."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from logging import getLogger
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from espnet_ext.datadir.utterance import Word
from espnet_ext.inference import model
from espnet_ext.inference.hardware import clips_at_once, find_hardware
from espnet_ext.inference.loading import torch_device
from espnet_ext.inference.model import Capabilities, Clip, Context, Model, changed_settings
from espnet_ext.inference.packed import DESCRIPTION, WhisperDescription, read_whisper
from espnet_ext.inference.settings import WhisperSearch
from espnet_ext.inference.whisper.biasing import NO_SPEECH, scored_changes
from espnet_ext.inference.whisper.engine import CrossKV, Engine, in_batches
from espnet_ext.inference.whisper.merging import FEWEST_LAYERS_TO_MERGE, FEWEST_LAYERS_TO_SAMPLE
from espnet_ext.inference.whisper.precision import Arithmetic
from espnet_ext.inference.whisper.punctuation import punctuate
from espnet_ext.inference.whisper.search import NO_PRUNING, Hypothesis, Pruning, Rescore, detect_language, search
from espnet_ext.inference.whisper.word_times import word_times
from espnet_ext.lips.clip import Lips
from espnet_ext.media.clock import FPS, SAMPLES_PER_FRAME
from espnet_ext.models.whisper_parts import LIPS, LipsBranch, WhisperParts
from espnet_ext.nets.slide_rows import batch_rows
from espnet_ext.nets.whisper.sizes import LONGEST_SAMPLES, LONGEST_SECONDS
from espnet_ext.slides.acceptance import accept
from espnet_ext.slides.glossary import Glossary
from espnet_ext.slides.prompt import build_prompt, slide_prompt
from espnet_ext.slides.proposals import Change, respelt
from espnet_ext.slides.supplied import SlideTexts
from espnet_ext.tasks.whisper_weights import read_parts
from espnet_ext.text.script import CHINESE, in_script
from espnet_ext.text.whisper_tokens import WhisperTokens

log = getLogger(__name__)

UNSURE_LOG_PROB = -1.0  # Whisper's own rule: with NO_SPEECH, it doubts that anyone speaks and is unsure of its words
# On dev talks in English and Mandarin, the best hypothesis of a full beam was never over 1.7 nats behind.
TALK_PRUNING = Pruning(margin=2.0, shared_tokens=3)
_PADDING_S = 0.2  # what a codec may add to a clip that was cut at exactly 30 s
_LONGEST_FRAMES = LONGEST_SECONDS * FPS


class _Query(NamedTuple):
    """All that the search is told about one clip."""

    language: str
    prompt: tuple[int, ...] = ()
    terms: tuple[str, ...] = ()  # for the slide encoder


class WhisperModel(Model[CrossKV]):
    def __init__(self, parts: WhisperParts, description: WhisperDescription, long_form: bool = False) -> None:
        self.engine = Engine(parts.whisper, parts.tokens, description.search.precision)
        self.tokens, self.settings = parts.tokens, description.search
        self._pad_to_30s, self._lips, self._slides = parts.pad_to_30s, parts.lips, parts.slides
        self._prompt = lru_cache(256)(self._build_prompt)
        # Merging was tried on stock Whispers alone, and a GPU would only wait for its many small steps.
        self._may_merge = long_form and self.engine.device.type == "cpu" and not self.settings.exact
        if self.settings.fast and not (self._may_merge and self.engine.sizes.encoder_layers < FEWEST_LAYERS_TO_MERGE):
            log.warning("--fast changes nothing here: it is for a stock Whisper below the large ones, on a CPU.")
        reads_lips = parts.lips is not None and not parts.lips.blank
        self.capabilities = Capabilities(
            ("both", "audio") if reads_lips else ("audio",),
            description.crop if reads_lips else None,
            LONGEST_SECONDS + _PADDING_S,
            long_form,
            takes_slides=True,
            wants_slides=self.settings.wants_slides,
            lines_are_terms=self.settings.lines_are_terms,
            languages=tuple(parts.tokens.languages) if parts.tokens.multilingual else ("en",),
            language=description.language or (None if parts.tokens.multilingual else "en"),
            script=self.settings.script or "simplified",
            punctuates=True,
            hallucinates=True,
            batch_size=clips_at_once(
                find_hardware(str(self.engine.device)), self.engine.clip_bytes, self.engine.sizes.decoder_layers
            ),
        )

    @classmethod
    def load(cls, folder: Path, device: str | None, search: Mapping[str, Any]) -> Self:
        description, device = read_whisper(folder), torch_device(device)
        description = description.model_copy(update={"search": changed_settings(description.search, search)})
        Arithmetic.choose(description.search.precision, torch.device(device))  # before gigabytes are read
        return cls(
            read_parts(folder, to_decode=True).to(device), description, long_form=not (folder / DESCRIPTION).is_file()
        )

    @torch.no_grad()
    def encode(self, clips: Sequence[Clip]) -> list[CrossKV]:
        """A clip with no face is heard as by Whisper alone."""
        waves = [clip.samples[:LONGEST_SAMPLES] for clip in clips if clip.samples is not None]
        memories, added = {}, None
        if self._lips:
            read = [_video_features(self._lips, clip.lips, len(wave)) for clip, wave in zip(clips, waves, strict=True)]
            features, faces = zip(*read, strict=True)
            if any(map(len, features)):
                memories[LIPS], added = self._lips(features, faces)
        kv = self.engine.encode_kv(waves, self._pad_to_30s, memories, added)
        return [kv.select([row]) for row in range(len(kv))]

    def encode_window(self, clip: Clip) -> CrossKV:
        layers, fast = self.engine.sizes.encoder_layers, self.settings.fast
        if not (self._may_merge and (fast or layers >= FEWEST_LAYERS_TO_SAMPLE)):
            return self.encode([clip])[0]
        assert clip.samples is not None
        return self.engine.encode_merged(clip.samples[:LONGEST_SAMPLES], fast or layers >= FEWEST_LAYERS_TO_MERGE)

    def detect_languages(self, encoded: CrossKV, spans_s: Sequence[tuple[float, float]]) -> list[dict[str, float]]:
        return [detect_language(self.engine, encoded.during(*span))[0] for span in spans_s]

    def search(
        self,
        encoded: Sequence[CrossKV],
        settings: WhisperSearch | None = None,
        contexts: Sequence[Context] = (),
        nbest: int = 1,
    ) -> list[list[model.Hypothesis]]:
        settings = settings or self.settings
        rows = list(zip(encoded, contexts or [Context()] * len(encoded), strict=True))
        prunes = nbest == 1 and not settings.exact and all(context.long_form for _, context in rows)
        pruning = TALK_PRUNING if prunes else NO_PRUNING
        return [
            [self._finished(kv, each, context._replace(language=language), settings) for each in found[:nbest]]
            for (kv, context), (language, found) in zip(rows, self._search(rows, settings, pruning), strict=True)
        ]

    def align(self, encoded: CrossKV, hypothesis: model.Hypothesis) -> list[Word]:
        return self.align_with_confidences(encoded, hypothesis)[0]

    def align_with_confidences(self, encoded: CrossKV, hypothesis: model.Hypothesis) -> tuple[list[Word], list[float]]:
        timed = word_times(self.engine, encoded, 0, self.tokens.start(hypothesis.language), hypothesis.tokens)
        return [Word(word.text, word.start, word.end) for word in timed], [word.probability for word in timed]

    def accept(self, text: str, proposals: Sequence[Change]) -> list[Change]:
        return list(accept(text, proposals, self.settings.bias.threshold))

    def _use(self, settings: WhisperSearch) -> str:
        return settings.slide_use or ("encoder" if self._slides else "bias")

    def _terms(self, context: Context, settings: WhisperSearch) -> tuple[str, ...]:
        if context.glossary:
            return tuple(context.glossary.likeliest())
        return context.slide.only(settings.slide_texts).terms(settings.lines_are_terms) if context.slide else ()

    def _build_prompt(
        self, slide: SlideTexts | None, terms: tuple[str, ...], language: str, settings: WhisperSearch, limit: int
    ) -> tuple[int, ...]:
        how = (self.tokens, language, settings.prompt)
        if slide is None or settings.lines_are_terms or limit < WhisperTokens.LONGEST_PROMPT:
            prompt = build_prompt(terms, *how, limit)
        else:
            shown = slide.only(settings.slide_texts)
            prompt = slide_prompt(shown.slide, *how, shown.keywords)
        log.debug("A slide gives %s", prompt.describe())
        return tuple(prompt.tokens)

    def _query(self, kv: CrossKV, context: Context, settings: WhisperSearch, limit: int) -> _Query:
        language = context.language or self.capabilities.language or next(iter(detect_language(self.engine, kv)[0]))
        if self._use(settings) == "prompt" and (context.slide or context.glossary):
            return _Query(
                language, self._prompt(context.slide, self._terms(context, settings), language, settings, limit)
            )
        return _Query(
            language, terms=self._terms(context, settings) if self._use(settings) == "encoder" and limit else ()
        )

    def _search(
        self,
        rows: Sequence[tuple[CrossKV, Context]],
        settings: WhisperSearch,
        pruning: Pruning,
        limit: int = WhisperTokens.LONGEST_PROMPT,
    ) -> list[tuple[str, list[Hypothesis]]]:
        """Each row's language and hypotheses. ``limit`` is that of a prompt's tokens; at 0, no slide is used."""
        queries = [self._query(kv, context, settings, limit) for kv, context in rows]
        # A clip that is given twice, to be biased by two slides, needs only one search.
        keys = [(id(kv.audio), kv.clips[0], query) for (kv, _), query in zip(rows, queries, strict=True)]
        distinct = {key: kv for key, (kv, _) in zip(keys, rows, strict=True)}
        starts = [self.tokens.start(query.language, query.prompt) for *_, query in distinct]
        rescore = self.rescorer([query.terms for *_, query in distinct])
        kvs = in_batches(distinct.values())
        found = search(self.engine, kvs, starts, settings.beam_size, None, settings.length_penalty, rescore, pruning)
        by_key, results = dict(zip(distinct, found, strict=True)), []
        for row, query, key in zip(rows, queries, keys, strict=True):
            nbest = by_key[key]
            room = self.engine.sizes.text_positions - len(self.tokens.start(query.language, query.prompt))
            # A prompt can leave the words no room, and a term that was not said can throw Whisper into repeating it.
            if nbest[0].cut and (query.terms or (query.prompt and len(nbest[0].tokens) >= room - 1)):
                ((_, again),) = self._search([row], settings, pruning, len(query.prompt) // 2)
                nbest = nbest if query.terms and again[0].cut else again
            results.append((query.language, nbest))
        return results

    def _finished(self, kv: CrossKV, found: Hypothesis, context: Context, settings: WhisperSearch) -> model.Hypothesis:
        language, ids, has_speech = context.language, found.tokens, found.no_speech <= NO_SPEECH
        if context.long_form and not has_speech and found.log_prob / len(found.log_probs) < UNSURE_LOG_PROB:
            return model.Hypothesis("", language=language)
        if context.long_form and language in CHINESE:
            ids = punctuate(self.engine, kv, language, ids)
        text, proposals = self.tokens.decode(ids), []
        if self._use(settings) == "bias" and has_speech and (context.slide or context.glossary):
            glossary = context.glossary or Glossary({"slide": self._terms(context, settings)})
            proposals = scored_changes(self.engine, kv, language, ids, glossary)
            text = respelt(text, accept(text, proposals, settings.bias.threshold))
        if settings.script and language in CHINESE:
            shown = context.slide and context.slide.only(settings.slide_texts)
            text = in_script(
                text, settings.script, shown.terms_in(settings.script, settings.lines_are_terms) if shown else ()
            )
        parts = {"decoder": found.log_prob, "length": len(found.log_probs)}
        return model.Hypothesis(" ".join(text.split()), found.score, parts, ids, None, language, found.cut, proposals)

    @torch.no_grad()
    def rescorer(self, slides: Sequence[Sequence[str]]) -> Rescore | None:
        """The slide encoder as a hook of the search, given the terms of each row. None if it would change nothing."""
        if self._slides is None or not any(slides):
            return None
        encoder, (rows, lengths) = self._slides.encoder, batch_rows(slides, self.tokens)
        memory = encoder(rows.to(self.engine.device), lengths.to(self.engine.device), self.engine.embedding)

        def rescore(
            hidden: torch.Tensor, logits: torch.Tensor, history: torch.Tensor, clips: torch.Tensor
        ) -> torch.Tensor:
            own = memory if len(slides) == 1 else memory.select(clips)
            return encoder.attend(own, hidden[:, None], logits[:, None], history)[:, 0]

        return rescore


def _video_features(branch: LipsBranch, lips: Lips | None, samples: int) -> tuple[torch.Tensor, torch.Tensor]:
    """And which frames have a face. A clip is read alone, so that its result cannot depend on a batch."""
    if branch.blank:
        frames = -(-samples // SAMPLES_PER_FRAME)
        features = branch.encoder.read_blank(frames)
        return features, features.new_ones(frames, dtype=torch.bool)
    lips = lips and Lips(lips.frames[:_LONGEST_FRAMES], lips.face_found[:_LONGEST_FRAMES])
    features = branch.encoder.read(lips)
    return features, features.new_tensor(lips.face_found if lips else [], dtype=torch.bool)
