"""A packed HMM: a folder with all that decoding needs, no path, and nothing that runs when it is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import field_validator

from espnet_ext.config import Settings, parse_settings
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, replacing, write_json
from espnet_ext.hmm.adaptation import AdaptationSettings, Order
from espnet_ext.hmm.decoder import SearchSettings
from espnet_ext.hmm.features import STREAMS, FeatureSettings
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.model import Hmm
from espnet_ext.hmm.reliability import WeightEstimator
from espnet_ext.hmm.storage import read_estimator, read_model, write_estimator, write_model
from espnet_ext.hmm.word_graph import WordGraph
from espnet_ext.lips.geometry import GEOMETRY_VERSION
from espnet_ext.lips.settings import CropSettings

FORMAT_VERSION = 1
DESCRIPTION, MODEL, ESTIMATOR = "model.json", "model.safetensors", "weigher.safetensors"
LEXICON, GRAMMAR = "lexicon.txt", "grammar.txt"
BASELINE, BASELINE_GRAMMAR = "baseline.safetensors", "baseline_grammar.txt"


class Fmllr(AdaptationSettings):
    order: Order
    first_pass: SearchSettings  # of the baseline

    @field_validator("first_pass")
    @classmethod
    def _fixed_weight(cls, search: SearchSettings) -> SearchSettings:
        if search.audio_weight == "dynamic":
            raise ValueError("its audio_weight must be a number")
        return search


class Baseline(NamedTuple):
    """What gives fMLLR its transcripts."""

    model: Hmm
    grammar: WordGraph


class Description(Settings):
    format_version: int = FORMAT_VERSION
    task: Literal["hmm"] = "hmm"
    geometry_version: int = GEOMETRY_VERSION
    crop: CropSettings
    features: FeatureSettings
    search: SearchSettings
    # For one stream alone, which needs another penalty than both do.
    audio_search: SearchSettings | None = None
    video_search: SearchSettings | None = None
    spaces: bool = True  # whether the transcripts had spaces between Chinese words
    fmllr: Fmllr | None = None


@dataclass(frozen=True, eq=False)
class PackedHmm:
    description: Description
    model: Hmm
    lexicon: Lexicon
    grammar: WordGraph
    estimator: WeightEstimator | None
    baseline: Baseline | None = None  # if the description has fMLLR

    def write(self, folder: Path) -> None:
        with replacing(folder) as scratch:
            unused = set() if self.description.fmllr else {"fmllr"}  # so that a release without fMLLR reads it
            write_json(scratch / DESCRIPTION, self.description.model_dump(mode="json", exclude=unused))
            write_model(scratch / MODEL, self.model)
            words = {*self.grammar.words, *(self.baseline.grammar.words if self.baseline else ())}
            self.lexicon.only(words).write(scratch / LEXICON)
            self.grammar.write(scratch / GRAMMAR)
            if self.estimator:
                write_estimator(scratch / ESTIMATOR, self.estimator)
            if self.baseline:
                write_model(scratch / BASELINE, self.baseline.model)
                self.baseline.grammar.write(scratch / BASELINE_GRAMMAR)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / DESCRIPTION
        description = parse_settings(Description, read_json(path), path)
        lexicon = Lexicon.read(folder / LEXICON)
        grammar = _read_grammar(folder / GRAMMAR, lexicon)
        needs_estimator = description.search.audio_weight == "dynamic" or (folder / ESTIMATOR).exists()
        estimator = read_estimator(folder / ESTIMATOR) if needs_estimator else None
        model, features = read_model(folder / MODEL), description.features
        widths = {"audio": features.cepstra, "video": features.dct_side**2 * features.view.channels}
        if any(len(own.projection) != len(own.offsets) * widths[stream] for stream, own in model.streams.items()):
            raise UserError(f"{folder / MODEL} was not trained on the features that {DESCRIPTION} gives. Pack again.")
        if estimator and len(model.streams) < len(STREAMS):
            raise UserError(f"{folder / ESTIMATOR} needs both streams, and {MODEL} has one. Pack again.")
        baseline = None
        if description.fmllr:
            baseline = Baseline(read_model(folder / BASELINE), _read_grammar(folder / BASELINE_GRAMMAR, lexicon))
            if _shape(baseline.model) != _shape(model):
                raise UserError(f"{folder / BASELINE} is not the baseline of {MODEL}. Pack again.")
        return cls(description, model, lexicon, grammar, estimator, baseline)


def _read_grammar(path: Path, lexicon: Lexicon) -> WordGraph:
    grammar = WordGraph.read(path)
    if lacking := [word for word in grammar.words if word not in lexicon.pronunciations]:
        raise UserError(
            f"{path.with_name(LEXICON)} lacks {name_some(lacking)}, of {path.name}. Add them, or pack again."
        )
    return grammar


def _shape(model: Hmm) -> object:
    """What two models must share for the alignments and transforms of one to fit the other."""
    streams = {stream: (own.offsets.tolist(), own.projection.shape) for stream, own in model.streams.items()}
    return model.tree.digest, streams
