"""The inner loop of the stages decode and adapt: some clips, under one draw of one condition."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from espnet_ext.hmm.adaptation import FirstPass, Transforms, adapt
from espnet_ext.hmm.decoder import Decoder, SearchSettings, stream_scores
from espnet_ext.hmm.features import FeatureSettings, Observations
from espnet_ext.hmm.graph import Graph, compile_graph
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.packed import Description, PackedHmm
from espnet_ext.hmm.storage import read_estimator, read_model
from espnet_ext.hmm.word_graph import WordGraph
from espnet_ext.inference.hmm import Encoded, HmmModel
from espnet_ext.lips.settings import CropSettings
from espnet_ext.progress import report_progress
from espnet_ext.systems.hmm.observing import Observer
from espnet_ext.systems.hmm.recipe import AdaptationSettings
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


class _Speaker:
    """Unsupervised adaptation: the transcripts are the baseline's, from both streams."""

    def __init__(self, loaded: _Loaded, setup: _Setup, clips: Sequence[Observations]) -> None:
        assert setup.first_pass and setup.first_pass.audio_weight != "dynamic"
        self._loaded, self._weights = loaded, (setup.first_pass.audio_weight, setup.adaptation.silence_weight)
        self.baseline: Transforms = {}
        self._first_passes: list[FirstPass] = []
        decoder = Decoder(loaded.baseline, loaded.graph(""), setup.first_pass)
        for _ in range(setup.adaptation.passes):
            self._first_passes = []
            for clip in clips:
                scores = decoder.joint(clip, stream_scores(loaded.baseline, clip, after=self.baseline))
                if scores is not None:
                    sentence = WordGraph.sentence(decoder.best(scores).texts())
                    self._first_passes.append(
                        FirstPass(clip, compile_graph(sentence, loaded.lexicon, loaded.baseline.tree))
                    )
            self.baseline = adapt(loaded.baseline, self._first_passes, *self._weights, start=self.baseline)

    def own(self, model: str) -> Transforms:
        return adapt(self._loaded.models[model], self._first_passes, *self._weights, start=self.baseline)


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
        speaker = _Speaker(loaded, setup, list(clips.values())) if setup.first_pass else None
        for (model, adaptation), trials in variants.items():
            before = speaker.baseline if speaker and adaptation == "before" else None
            after = speaker.own(model) if speaker and adaptation == "after" else None
            for name, observations in clips.items():
                encoded = Encoded(observations, stream_scores(loaded.models[model], observations, before, after))
                for key, trial in trials:
                    own = model_of(model, trial.system.grammar)
                    own.gives_confidences = trial.confidences
                    yield key, name, own.search([encoded], trial.search)[0][0]
