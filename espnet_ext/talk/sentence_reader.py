"""Reading windows with a packed model of vsr1 or avsr1."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torchaudio.functional import forced_align, merge_tokens

from espnet_ext.datadir.utterance import Word
from espnet_ext.errors import ClipError
from espnet_ext.inference.packed import StreamChoice
from espnet_ext.inference.recogniser import AVNetworks, Recogniser
from espnet_ext.media.clock import FPS
from espnet_ext.slides.glossary import Glossary
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.journal import identity
from espnet_ext.talk.passage import Passage
from espnet_ext.talk.spelling import WIDE
from espnet_ext.talk.windows import SENTENCES, Span

LONGEST_TOKEN_S = 0.5  # CTC marks only where a token starts
_WORD = re.compile(rf" ?(?:[{WIDE}]|[^ {WIDE}]+)")


class SentenceReader:
    rule = SENTENCES
    is_whisper = False
    language: str | None = None

    def __init__(self, recogniser: Recogniser, folder: Path, streams: StreamChoice | None) -> None:
        self._networks, description = recogniser.networks, recogniser.description
        self._search = description.search
        self.streams = description.choose_streams(streams)
        self.crop = None if self.streams == "audio" else description.crop
        self.identity = [identity(folder), self._search.model_dump(), self.streams]

    def detect_languages(self, excerpt: Excerpt, spans: Sequence[Span]) -> list[dict[str, float]]:
        return [{} for _ in spans]

    @torch.inference_mode()
    def read(self, excerpt: Excerpt, glossary: Glossary | None, language: str | None) -> Passage:
        try:
            if isinstance(self._networks, AVNetworks):
                encoded = self._networks.encode(excerpt.lips, excerpt.samples)
            else:
                assert excerpt.lips
                encoded = self._networks.encode(excerpt.lips)
        except ClipError:  # too few frames for the model's subsampling
            return Passage()
        text = self._networks.search([encoded], self._search)[0].text
        words = _WORD.findall(text)
        if not words:
            return Passage()
        times = self._character_times(encoded, text, excerpt.frames / FPS)
        limits = np.cumsum([0, *(len(word.strip()) for word in words)])
        starts, ends = times[limits[:-1], 0].tolist(), times[limits[1:] - 1, 1].tolist()
        return Passage([Word(*each) for each in zip(words, starts, ends, strict=True)])

    def _character_times(self, encoded: torch.Tensor, text: str, length_s: float) -> np.ndarray:
        """(characters but spaces, 2): from the best CTC path that spells the text, or else evenly spread."""
        tokens, ctc = self._networks.tokens, self._networks.model.ctc
        ids, characters = tokens.encode(text), len(text.replace(" ", ""))
        sizes = [len(tokens.spell(token).strip()) for token in ids]
        if ctc is None or sum(sizes) != characters or 2 * len(ids) > len(encoded):
            edges = np.linspace(0, length_s, characters + 1)
            return np.column_stack([edges[:-1], edges[1:]])
        path, scores = forced_align(ctc.log_softmax(encoded[None]).float().cpu(), torch.tensor([ids]))
        starts = np.array([span.start for span in merge_tokens(path[0], scores[0])]) * length_s / len(encoded)
        ends = np.minimum([*starts[1:], length_s], starts + LONGEST_TOKEN_S)
        return np.repeat(np.column_stack([starts, ends]), sizes, axis=0)
