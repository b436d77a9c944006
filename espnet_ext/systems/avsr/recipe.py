"""A recipe's config: what is trained, and under which conditions it is tested."""

import re
from pathlib import Path
from typing import Any, get_args

from pydantic import Field, field_validator

from espnet_ext.augment.conditions import CLEAN, parse_condition
from espnet_ext.augment.distortion import Distortion
from espnet_ext.config import merged, read_yaml
from espnet_ext.systems.avsr.systems import SYSTEMS, SystemName
from espnet_ext.systems.shared.recipe import BaseRecipe
from espnet_ext.tasks.phases import phase_config, phase_names

MOST_DRAWS = 100


class Recipe(BaseRecipe):
    keep_tokens: bool = False  # those of init_from, if it has any, instead of learning new ones
    noise: Path | None = None  # sound files for dev and test; without them, babble is of a set's own utterances
    train_noise: Path | None = None  # the same for training
    systems: tuple[SystemName, ...] = Field(get_args(SystemName), min_length=1)
    conditions: tuple[str, ...] = Field((CLEAN, "babble_0db", "eta70_mu80"), min_length=1)  # of the test sets
    dev_conditions: tuple[str, ...] = Field((CLEAN, "eta70_mu80"), min_length=1)
    distortions: dict[str, tuple[Distortion, ...]] = {}  # further conditions, by name
    draws: int = Field(5, ge=1, le=MOST_DRAWS)
    seed: int = 0

    @field_validator("systems", "conditions", "dev_conditions")
    @classmethod
    def _once_each(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @field_validator("distortions", mode="before")
    @classmethod
    def _check_names(cls, named: Any) -> Any:
        if not isinstance(named, dict):
            return named
        for name in named:
            if str(name).lower() == CLEAN or not re.fullmatch(r"\w[\w.-]*", str(name)):
                raise ValueError(f"a condition cannot be named '{name}': use letters, digits, _ and -, and not {CLEAN}")
        return {name: [each] if isinstance(each, dict) else each for name, each in named.items()}

    def condition(self, name: str) -> tuple[Distortion, ...]:
        return self.distortions[name] if name in self.distortions else parse_condition(name)

    def _training_config(self) -> dict[str, Any]:
        config = read_yaml(self.asr_config)
        # What is overridden for all phases wins over what the file gives a single one.
        for_all = {key: value for key, value in self.overrides.items() if key != "phases"}
        if isinstance(config.get("phases"), dict):
            config = merged(
                config, {"phases": {name: for_all for name, own in config["phases"].items() if isinstance(own, dict)}}
            )
        return merged(config, self.overrides)

    def phases(self) -> list[str]:
        """Those that the systems need, in order."""
        wanted = {"pretrain", "adapt", *(SYSTEMS[name].phase for name in self.systems)}
        return [phase for phase in phase_names(self._training_config()) if phase in wanted]

    def phase_config(self, phase: str) -> dict[str, Any]:
        return phase_config(self._training_config(), phase, self.asr_config)
