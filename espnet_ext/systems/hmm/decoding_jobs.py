"""The inner loop of the stages decode and adapt: some clips, under one draw of one condition."""

from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from espnet_ext.hmm.adaptation import AdaptationSettings, Speaker
from espnet_ext.hmm.decoder import Decoder, SearchSettings, stream_scores
from espnet_ext.hmm.features import FeatureSettings
from espnet_ext.hmm.graph import Graph, compile_graph
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.packed import Description, PackedHmm
from espnet_ext.hmm.storage import read_estimator, read_model
from espnet_ext.hmm.vad import with_speech
from espnet_ext.hmm.word_graph import WordGraph
from espnet_ext.inference.hmm import Encoded, HmmModel
from espnet_ext.lips.settings import CropSettings
from espnet_ext.progress import report_progress
from espnet_ext.systems.hmm.observing import Observer
from espnet_ext.systems.hmm.systems import BASELINE, System
from espnet_ext.systems.shared.shards import Found, Task


class _Trial(BaseModel):
    system: System
    search: SearchSettings
    confidences: bool


class Files(BaseModel, frozen=True):
    """Paths, and a fingerprint of their contents."""

    models: tuple[tuple[str, Path], ...]
    estimators: tuple[tuple[str, Path], ...]
    grammars: tuple[tuple[str, Path], ...]  # the first is named ""
    lexicon: Path
    digest: str


class _Setup(BaseModel):
    files: Files
    crop: CropSettings
    features: FeatureSettings
    spaces: bool
    speakers: list[list[str]]  # each one's clips
    first_pass: SearchSettings | None  # of the baseline, if the systems are adapted
    adaptation: AdaptationSettings


class _Loaded:
    def __init__(self, files: Files) -> None:
        self.models = {name: read_model(path) for name, path in files.models}
        self.estimators = {name: read_estimator(path) for name, path in files.estimators}
        self.lexicon = Lexicon.read(files.lexicon)
        self.grammars = {name: WordGraph.read(path) for name, path in files.grammars}
        self.baseline = self.models[BASELINE]  # all models have its tree
        self.graph = cache(self._compile)

    def _compile(self, grammar: str) -> Graph:
        return compile_graph(self.grammars[grammar], self.lexicon, self.baseline.tree)

    def model(self, name: str, grammar: str, description: Description) -> HmmModel:
        packed = PackedHmm(
            description, self.models[name], self.lexicon, self.grammars[grammar], self.estimators.get(name)
        )
        return HmmModel(packed, graph=self.graph(grammar))


_load = lru_cache(1)(_Loaded)


def decode(task: Task, **arguments: Any) -> Found:
    """The streams' likelihoods are computed once for all the trials that share them."""
    setup, inputs = _Setup(**arguments), task.order.inputs
    loaded, variants = _load(setup.files), defaultdict(list)
    for key in dict.fromkeys(trial for own in task.waiting.values() for trial in own):
        trial = _Trial(**task.order.trials[key])
        variants[trial.system.model, trial.system.adaptation].append((key, trial))
    description = Description(crop=setup.crop, features=setup.features, search=SearchSettings(), spaces=setup.spaces)
    model_of = cache(lambda name, grammar: loaded.model(name, grammar, description))
    observer = Observer(task.order.crops, list(inputs), setup.features, list(loaded.baseline.streams), task.order.noise)
    for done, names in enumerate(setup.speakers):
        report_progress(done, len(setup.speakers), "speakers")
        clips = {name: observer.observe(*inputs[name]) for name in names}
        for name, observations in clips.items():
            if lacking := [stream for stream in loaded.baseline.streams if stream not in observations]:
                task.failures[name] = observer.problem(name) or f"The clip has no {' and no '.join(lacking)}."
        clips = {name: with_speech(loaded.baseline, observations) for name, observations in clips.items()}
        speaker = None
        if setup.first_pass:
            decoder = Decoder(loaded.baseline, loaded.graph(""), setup.first_pass)
            speaker = Speaker(decoder, loaded.lexicon, setup.adaptation, list(clips.values()))
        for (model, order), trials in variants.items():
            for name, observations in clips.items():
                if speaker and order != "none":
                    encoded = Encoded(observations, speaker.stream_scores(loaded.models[model], order, observations))
                else:
                    encoded = Encoded(observations, stream_scores(loaded.models[model], observations))
                for key, trial in trials:
                    own = model_of(model, trial.system.grammar)
                    own.gives_confidences = trial.confidences
                    yield key, name, own.search([encoded], trial.search)[0][0]
