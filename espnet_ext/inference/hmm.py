"""The model of hmm1. It needs no torch."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from espnet_ext.datadir.utterance import Word
from espnet_ext.errors import UserError
from espnet_ext.hmm import alignment
from espnet_ext.hmm.adaptation import LONGEST_ADAPTED_S, Speaker
from espnet_ext.hmm.decoder import Decoder, SearchSettings, join_words, stream_scores
from espnet_ext.hmm.features import Observations, Stream, observe
from espnet_ext.hmm.graph import Graph, compile_graph
from espnet_ext.hmm.packed import PackedHmm
from espnet_ext.hmm.vad import with_speech
from espnet_ext.inference.model import Capabilities, Clip, Context, Hypothesis, Model, StreamChoice, changed_settings
from espnet_ext.lips.view import fill_gaps
from espnet_ext.media.audio import fit_to_frames

_ALONE: dict[float | str, StreamChoice] = {1.0: "audio", 0.0: "video"}  # by the audio's weight


@dataclass(eq=False)
class Encoded:
    observations: Observations
    by_stream: Mapping[Stream, np.ndarray]  # (steps, states): log-likelihoods
    joint: dict[object, np.ndarray | None] = field(default_factory=dict)  # their sums so far, by the streams' weights


def _searches(packed: PackedHmm, changes: Mapping[str, Any]) -> dict[StreamChoice, SearchSettings]:
    """For each choice of streams that the model can read."""
    description, streams = packed.description, packed.model.streams
    if "audio_weight" in changes and len(streams) == 1:
        raise UserError("This HMM has one stream, so audio_weight has no meaning. Leave it out.")
    both = description.search
    if both.audio_weight in _ALONE:  # its recipe had no system of both streams
        both = both.model_copy(update={"audio_weight": SearchSettings().audio_weight})
    searches: dict[StreamChoice, SearchSettings] = {"both": changed_settings(both, changes)} if len(streams) > 1 else {}
    for stream in streams:
        own = (description.audio_search if stream == "audio" else description.video_search) or description.search
        searches[stream] = changed_settings(own, {**changes, "audio_weight": float(stream == "audio")})
    if not packed.estimator and any(each.audio_weight == "dynamic" for each in searches.values()):
        raise UserError("This HMM was packed without an estimate of reliability. Give audio_weight from 0 to 1.")
    return searches


class HmmModel(Model[Encoded]):
    """By default, a stream that is alone is read with its own search.

    With fMLLR, each clip is its own speaker, unless ``adapted`` has been given the speaker's clips.
    """

    def __init__(self, packed: PackedHmm, search: Mapping[str, Any] | None = None, graph: Graph | None = None) -> None:
        self._packed, self.searches = packed, _searches(packed, search or {})
        self._graph = graph or compile_graph(packed.grammar, packed.lexicon, packed.model.tree)
        self._decoder = cache(lambda settings: Decoder(packed.model, self._graph, settings, packed.estimator))
        own = _ALONE.get((search or {}).get("audio_weight", packed.description.search.audio_weight), "both")
        self._first_pass: Decoder | None = None
        self._speaker: Speaker | None = None
        self._is_adapted = False
        if (fmllr := packed.description.fmllr) and (baseline := packed.baseline):
            first_graph = compile_graph(baseline.grammar, packed.lexicon, baseline.model.tree)
            self._first_pass = Decoder(baseline.model, first_graph, fmllr.first_pass)
        self.capabilities = Capabilities(
            tuple(sorted(self.searches, key=own.__ne__)),
            packed.description.crop,
            adapts_on_s=LONGEST_ADAPTED_S if self._first_pass else 0,
        )
        self.gives_confidences = True  # they need a lattice, which takes longer than the search

    @classmethod
    def load(cls, folder: Path, device: str | None, search: Mapping[str, Any]) -> Self:
        if device not in (None, "cpu"):
            raise UserError(f"An HMM runs on the CPU, and not on {device}. Leave out --device.")
        return cls(PackedHmm.read(folder), search)

    def _observe(self, clip: Clip) -> Observations:
        settings, (samples, lips) = self._packed.description.features, clip
        frames = face_found = None
        if lips:
            frames, face_found = fill_gaps(settings.view.apply(lips.frames), lips.face_found), lips.face_found
            samples = None if samples is None else fit_to_frames(samples, len(frames))
        return with_speech(self._packed.model, observe(samples, frames, face_found, settings))

    def _fit(self, clips: Sequence[Observations]) -> Speaker | None:
        """Not if no clip has all the streams: a recipe scores no adaptation from one stream of two."""
        packed, fmllr = self._packed, self._packed.description.fmllr
        if not (fmllr and self._first_pass and any(len(clip) == len(packed.model.streams) for clip in clips)):
            return None
        return Speaker(self._first_pass, packed.lexicon, fmllr, clips)

    def adapted(self, clips: Iterable[Clip]) -> Self:
        own = copy(self)
        own._speaker, own._is_adapted = self._fit(list(map(self._observe, clips))), True
        return own

    def encode(self, clips: Sequence[Clip]) -> list[Encoded]:
        model, fmllr, encoded = self._packed.model, self._packed.description.fmllr, []
        for observations in map(self._observe, clips):
            speaker = self._speaker if self._is_adapted else self._fit([observations])
            if speaker and fmllr:
                encoded.append(Encoded(observations, speaker.stream_scores(model, fmllr.order, observations)))
            else:
                encoded.append(Encoded(observations, stream_scores(model, observations)))
        return encoded

    def search(
        self,
        encoded: Sequence[Encoded],
        settings: SearchSettings | None = None,
        contexts: Sequence[Context] = (),
        nbest: int = 1,
    ) -> list[list[Hypothesis]]:
        return [self._search(each, settings, nbest) for each in encoded]

    def _search(self, encoded: Encoded, settings: SearchSettings | None, nbest: int) -> list[Hypothesis]:
        nothing = [Hypothesis("", confidences=() if self.gives_confidences else None)]
        if not (streams := list(encoded.observations)):
            return nothing
        settings = settings or self.searches["both" if len(streams) > 1 else streams[0]]
        decoder, weights = self._decoder(settings), (settings.audio_weight, settings.audio_odds)
        if weights not in encoded.joint:
            encoded.joint[weights] = decoder.joint(encoded.observations, encoded.by_stream)
        if (scores := encoded.joint[weights]) is None:
            return nothing
        paths, by_word = decoder.decode(scores, nbest, self.gives_confidences)
        confidences = None
        if by_word is not None:
            words = zip(paths[0].texts(), by_word, strict=True)
            confidences = tuple(round(value, 4) for word, value in words for _ in word)
        spaces = self._packed.description.spaces
        return [
            Hypothesis(
                join_words(path.texts(), spaces),
                *decoder.scores_of(path, scores),
                path.arcs,  # type: ignore[arg-type]
                None if place else confidences,
            )
            for place, path in enumerate(paths)
        ]

    def align(self, encoded: Encoded, hypothesis: Hypothesis) -> list[Word]:
        words = alignment.Path(self._graph, np.asarray(hypothesis.tokens, int)).words()
        return [word._replace(text=f" {word.text}") for word in words]
