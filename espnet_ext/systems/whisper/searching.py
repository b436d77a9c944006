"""The inference config, and what a decoding job is asked and leaves."""

from typing import Any, Literal

from pydantic import BaseModel, PositiveInt

from espnet_ext.config import parse_settings, read_yaml
from espnet_ext.inference.packed import WhisperSearch
from espnet_ext.slides.acceptance import BASE, WEIGHTS
from espnet_ext.slides.prompt import PromptSettings
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.terms import slide_terms
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.systems import Use

FORMAT_VERSION = 1  # it is part of every transcript's key, so a shard or record of another version is only out of date


class DecodeSettings(WhisperSearch):
    batch_size: PositiveInt = 8  # utterances searched together
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    prompt: PromptSettings = PromptSettings()
    bias: dict[str, Any] = {}  # BiasSettings, whose module imports torch

    @property
    def search(self) -> WhisperSearch:
        return WhisperSearch(**{key: getattr(self, key) for key in WhisperSearch.model_fields})

    def deciding(self, use: Use | None) -> list[object]:
        """Those that can change a transcript made with a slide used in this way."""
        own = {"prompt": self.prompt.model_dump(), "bias": [self.bias, BASE, list(WEIGHTS)]}
        return [self.search.model_dump(), self.precision, use, own.get(use or "")]


def read_decode_settings(experiment: Experiment) -> DecodeSettings:
    path = experiment.recipe.inference_config
    settings = parse_settings(DecodeSettings, read_yaml(path), path)
    if not any(system.bias for system in experiment.recipe.compared):
        return settings
    from espnet_ext.inference.whisper.biasing import BiasSettings

    bias = parse_settings(BiasSettings, settings.bias, f"{path}, bias")
    return settings.model_copy(update={"bias": bias.model_dump(mode="json")})


class Reading(BaseModel, frozen=True):
    """What the model is given of a slide. Every system has the same one for a blank slide as for none."""

    use: Use | None = None
    slide: Slide = Slide(())
    keywords: tuple[str, ...] = ()
    lines_are_terms: bool = False

    def terms(self) -> list[str]:
        found = self.slide.lines if self.lines_are_terms else slide_terms(self.slide)
        return list(dict.fromkeys([*found, *self.keywords]))


class Shard(BaseModel):
    """Transcripts by all that decided them, so that correcting one slide decodes only its clips again."""

    format_version: int = FORMAT_VERSION
    texts: dict[str, str] = {}
    cut: list[str] = []  # the keys of those that a length bound or the guard against loops ended
    failures: dict[str, str] = {}  # by clip: why it could not be read
    without_lips: list[str] = []  # clips that a model of lips read by their sound alone
