"""A recipe's configs: its words, its systems, and the searches that are tried on dev."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.augment.distortion import Distortion
from espnet_ext.config import Settings, once_each
from espnet_ext.hmm.adaptation import AdaptationSettings
from espnet_ext.hmm.features import STREAMS, Stream
from espnet_ext.hmm.grammars import is_builtin
from espnet_ext.systems.hmm.systems import ALL_SYSTEMS, System
from espnet_ext.systems.shared.conditions import ConditionsRecipe

Share = Annotated[float, Field(ge=0, le=1)]
Odds = Annotated[float, Field(gt=0, le=1000)]
_OF_NETWORKS = ("lm_config", "init_from", "keep_tokens", "tokens", "speeds", "word_times")


class Grammar(Settings):
    source: str  # loop, unigram, bigram, trigram, or a file
    # Every pair of these is tried on dev.
    lm_weights: tuple[Annotated[float, Field(ge=0)], ...] = Field(default=(10.0,), min_length=1)
    penalties: tuple[float, ...] = Field(default=(-20.0, 0.0, 20.0, 50.0), min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _source_alone(cls, given: Any) -> Any:
        return {"source": given} if isinstance(given, str) else given

    def found_from(self, folder: Path) -> "Grammar":
        return self if is_builtin(self.source) else self.model_copy(update={"source": str(folder / self.source)})


class Recipe(ConditionsRecipe):
    lexicon: Path | None = None  # without one, words are spelled
    grammars: dict[str, Grammar] = Field({"bigram": Grammar(source="bigram")}, min_length=1)
    streams: tuple[Stream, ...] = Field(STREAMS, min_length=1)  # of these, those that the training clips have
    systems: tuple[str, ...] = Field(ALL_SYSTEMS, min_length=1)
    conditions: tuple[str, ...] = Field((CLEAN, "babble_7db"), min_length=1)
    dev_conditions: tuple[str, ...] = Field((CLEAN, "babble_7db"), min_length=1)

    @field_validator("systems")
    @classmethod
    def _known_systems(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return once_each(System.parse(name).name for name in names)

    @field_validator("grammars")
    @classmethod
    def _plain_names(cls, grammars: dict[str, Grammar]) -> dict[str, Grammar]:
        for name in grammars:
            if not re.fullmatch(r"[^\W_]+", name) or name in ("tuned", "dynamic"):
                raise ValueError(
                    f"a grammar cannot be named '{name}': use letters and digits, but not tuned or dynamic"
                )
        return grammars

    @model_validator(mode="after")
    def _nothing_of_networks(self) -> Self:
        for key in _OF_NETWORKS:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} has no meaning for an HMM, so leave it out")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        recipe, folder = super().read(path), path.absolute().parent
        return recipe.model_copy(
            update={"grammars": {key: each.found_from(folder) for key, each in recipe.grammars.items()}}
        )

    def grammar_name(self, system: System) -> str:
        return system.grammar or next(iter(self.grammars))

    def training_config(self) -> dict[str, Any]:
        return self._training_config()


# What the estimate of reliability learns from. Each damages a copy of dev.
_TRAINING_DISTORTIONS = (
    Distortion(eta=0),
    Distortion(streams="audio", audio_kinds=("babble",), snr_db=(20, 15, 10, 5, 0, -5)),
    Distortion(mu=(20, 100), streams="audio", audio_kinds=("babble", "drop"), snr_db=(10, 5, 0, -5)),
    Distortion(mu=(20, 100), streams="video", video_kinds=("noise", "blur", "occlusion", "drop")),
)


class DecodeSettings(Settings):
    beam: float = Field(default=120.0, gt=0)
    most_tokens: int = Field(default=5000, ge=1)
    clean_weight: Share = 0.8  # of the audio, in the systems that end in _av
    noisy_weight: Share = 0.7  # the same, under a condition that damages the sound
    tuned_weights: tuple[Share, ...] = Field(default=(0.9, 0.7, 0.5, 0.3, 0.2, 0.1), min_length=1)  # for _av_tuned
    audio_odds: tuple[Odds, ...] = Field(default=(1.0, 2.0, 4.0, 8.0), min_length=1)  # for _av_dynamic
    lessons: tuple[Distortion, ...] = Field(default=_TRAINING_DISTORTIONS, min_length=1)  # for _av_dynamic
    adaptation: AdaptationSettings = AdaptationSettings()
    confidences: tuple[str, ...] | None = None  # the systems that write confidences for ROVER; by default, all

    @field_validator("confidences")
    @classmethod
    def _known_systems(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and tuple(System.parse(name).name for name in names)
