"""Whisper's words for each piece, with their times and a confidence, or the reason why there are none."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from statistics import fmean
from typing import NamedTuple

from espnet_ext.datadir.utterance import Word
from espnet_ext.inference.model import Clip
from espnet_ext.inference.whisper.engine import CrossKV, in_batches
from espnet_ext.inference.whisper.forced import score
from espnet_ext.inference.whisper.model import WhisperModel
from espnet_ext.inference.whisper.search import Hypothesis, search
from espnet_ext.inference.whisper.word_times import word_times
from espnet_ext.labelling.packs import Pack, Sound, fill_packs
from espnet_ext.labelling.record import Label, Reason
from espnet_ext.labelling.spoken_numbers import spell_out
from espnet_ext.labelling.style import Style
from espnet_ext.nets.whisper.sizes import LONGEST_SECONDS
from espnet_ext.talk.languages import guess
from espnet_ext.talk.reading import LONGEST_WORD_S
from espnet_ext.talk.windows import PARAGRAPHS
from espnet_ext.text.whisper_words import split_words

log = logging.getLogger(__name__)

PACKS_AT_ONCE = 4  # searched together, which reads the decoder's weights once for all

type _Scored = tuple[Word, float]  # with its log-probability


class _Encoded(NamedTuple):
    pack: Pack
    kv: CrossKV


class PieceTranscriber:
    def __init__(self, model: WhisperModel, style: Style) -> None:
        self._model, self._engine, self._style = model, model.engine, style
        # A Whisper that was fine-tuned on single sentences gets one piece at a time.
        self._pack_frames = PARAGRAPHS.longest if model.capabilities.long_form else 0

    def commonest_language(self, sounds: Iterable[Sound]) -> str:
        votes = defaultdict[str, float](float)
        for pack in fill_packs(sounds, self._pack_frames):
            for chances in self._languages(*self._encode([pack])):
                for language, chance in chances.items():
                    votes[language] += chance
        return max(votes, key=votes.__getitem__)

    def label(self, sounds: Iterable[Sound], language: str) -> Iterator[dict[str, Label]]:
        """By key, a batch at a time. What fails in a pack is tried in a smaller one, and at last alone."""
        for batch in batched(fill_packs(sounds, self._pack_frames), PACKS_AT_ONCE):
            labels: dict[str, Label] = {}
            for most_frames in (self._pack_frames, self._pack_frames // 2, 0):
                waiting = [sound for pack in batch for sound in pack.sounds if sound.key not in labels]
                for packs in batched(fill_packs(waiting, most_frames), PACKS_AT_ONCE):
                    labels |= self._label_together(packs, language)
            yield labels

    def _encode(self, packs: Sequence[Pack]) -> list[_Encoded]:
        return list(map(_Encoded, packs, self._model.encode([Clip(pack.samples()) for pack in packs])))

    def _languages(self, encoded: _Encoded) -> list[dict[str, float]]:
        """A piece that is alone is heard with the padding, as Whisper learnt to judge it."""
        spans_s = encoded.pack.spans_s
        return self._model.detect_languages(encoded.kv, spans_s if len(spans_s) > 1 else [(0, LONGEST_SECONDS)])

    def _label_together(self, packs: Sequence[Pack], language: str) -> dict[str, Label]:
        """Without the pieces that are to be tried again."""
        labels, in_language = dict[str, Label](), []
        for encoded in self._encode(packs):
            foreign = {
                sound.key: Label(reason=Reason("another language", f"It sounds like '{next(iter(chances))}'."))
                for sound, chances in zip(encoded.pack.sounds, self._languages(encoded), strict=True)
                if guess(1.0, chances).cost_s(language) > 0
            }
            labels |= foreign
            if not foreign:  # or Whisper would translate those, or give them their neighbours' words
                in_language.append(encoded)
        return labels | (self._transcribe(in_language, language) if in_language else {})

    def _transcribe(self, batch: Sequence[_Encoded], language: str) -> dict[str, Label]:
        # No prompt: given the user's sentences as one, Whisper confidently copies their words in place of those said.
        start, beam_size = self._model.tokens.start(language), self._model.settings.beam_size
        found = search(self._engine, in_batches(each.kv for each in batch), [start] * len(batch), beam_size)
        labels = {}
        for encoded, (best, *_) in zip(batch, found, strict=True):
            log.debug("%d pieces give %r", len(encoded.pack.sounds), self._model.tokens.decode(best.tokens))
            by_sound = self._shared_out(encoded, start, best, language)
            for index, (sound, scored) in enumerate(zip(encoded.pack.sounds, by_sound, strict=True)):
                label = self._label(sound, scored, best.cut and not any(by_sound[index + 1 :]), language)
                if not label.reason or len(by_sound) == 1:
                    labels[sound.key] = label
        return labels

    def _score(self, kv: CrossKV, start: list[int], beginnings: Sequence[str]) -> list[float]:
        room = self._engine.sizes.text_positions - len(start)
        candidates = [self._model.tokens.encode(text.rstrip())[:room] for text in beginnings]
        return [sum(log_probs) for log_probs in score(self._engine, kv, 0, start, candidates, end=False)]

    def _shared_out(self, encoded: _Encoded, start: list[int], best: Hypothesis, language: str) -> list[list[_Scored]]:
        """The words of each sound."""
        timed = word_times(self._engine, encoded.kv, 0, start, best.tokens)
        texts = spell_out([word.text for word in timed], language, partial(self._score, encoded.kv, start))
        spelt = split_words([self._model.tokens.bytes_of(token) for token in best.tokens])
        by_sound: list[list[_Scored]] = [[] for _ in encoded.pack.sounds]
        for word, text, (_, places) in zip(timed, texts, spelt, strict=True):
            index, placed = encoded.pack.place(Word(text, word.start, word.end))
            own, log_prob = by_sound[index], sum(best.log_probs[place] for place in places)
            if own and not any(map(str.isalnum, text)):  # the rest of a number
                before, log_prob_before = own.pop()
                placed, log_prob = Word(before.text + text, before.start_s, placed.end_s), log_prob_before + log_prob
            own.append((placed, log_prob))
        return by_sound

    def _label(self, sound: Sound, scored: Sequence[_Scored], cut: bool, language: str) -> Label:
        words = [Word(word.text, *sound.window.place(word.start_s, word.end_s)) for word, _ in scored]
        text, timed = self._style.write(words, language)
        if cut:
            return Label(reason=Reason("low confidence", "Whisper repeats itself."))
        if not text or sound.window.longest_hole([word.start_s for word, _ in scored])[1] > LONGEST_WORD_S:
            return Label(reason=Reason("low confidence", "Some of the speech gave no words."))
        return Label(text, timed, round(math.exp(fmean(log_prob for _, log_prob in scored)), 3))
