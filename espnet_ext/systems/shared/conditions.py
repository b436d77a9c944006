"""The settings, options and files of a task that is tested under seeded conditions, such as babble."""

import argparse
import re
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from espnet_ext.augment.conditions import CLEAN, parse_condition
from espnet_ext.augment.distortion import Distortion
from espnet_ext.augment.sources import NoiseFolder
from espnet_ext.config import merged, once_each, read_yaml
from espnet_ext.datadir.set_names import DEV
from espnet_ext.errors import UserError
from espnet_ext.pipeline.stages import split_list
from espnet_ext.systems.shared.experiment import BaseExperiment
from espnet_ext.systems.shared.recipe import BaseRecipe

MOST_DRAWS = 100
_LISTS = ("systems", "conditions", "dev_conditions")
_FOLDERS = ("noise", "train_noise")


class ConditionsRecipe(BaseRecipe):
    noise: Path | None = None  # sound files for dev and test; without them, babble is of a set's own utterances
    train_noise: Path | None = None  # the same for training
    systems: tuple[str, ...] = Field(min_length=1)
    conditions: tuple[str, ...] = Field((CLEAN,), min_length=1)  # of the test sets
    dev_conditions: tuple[str, ...] = Field((CLEAN,), min_length=1)
    distortions: dict[str, tuple[Distortion, ...]] = {}  # further conditions, by name
    draws: int = Field(5, ge=1, le=MOST_DRAWS)
    seed: int = 0

    @field_validator(*_LISTS)
    @classmethod
    def _once_each(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return once_each(names)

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


class ConditionsExperiment[Recipe: ConditionsRecipe](BaseExperiment[Recipe]):
    def conditions(self, name: str) -> tuple[str, ...]:
        """Those that a set is decoded under."""
        if name == DEV:
            return self.recipe.dev_conditions
        return self.recipe.conditions if self.references(name) else (CLEAN,)

    def distortions(self, name: str, condition: str) -> Path:
        return self.folder / "distortions" / name / f"{condition}.jsonl"


def training_noise_digest(recipe: ConditionsRecipe) -> list[str] | None:
    noise = recipe.train_noise
    return [NoiseFolder(noise, part).digest for part in ("train", "dev")] if noise else None


def refuse_keys(setup: dict[str, Any], more_options: dict[str, str] | None = None) -> None:
    """The stages would silently replace these keys of a training config. Each has an option of run.sh."""
    options = {"train_noise": "--train_noise", "valid_noise": "--train_noise", **(more_options or {})}
    for key, option in options.items():
        if key in setup["config"] or any(word.split("=")[0] == f"--{key}" for word in setup["words"]):
            raise UserError(f"{setup['origin']}: remove {key}, and give it with run.sh's {option}.")


def add_condition_options(group: argparse._ArgumentGroup, systems_help: str) -> None:
    add = group.add_argument
    add("--noise", type=Path, metavar="DIR", help="sound files for dev and test (default: babble of the set itself)")
    add("--train_noise", type=Path, metavar="DIR", help="the same for training")
    add("--systems", nargs="+", metavar="NAME", help=systems_help)
    add("--conditions", nargs="+", metavar="NAME", help="of the test sets, as clean babble_0db eta70_mu80")
    add("--dev_conditions", nargs="+", metavar="NAME", help="of dev, on which settings and models are chosen")
    add("--draws", type=int, metavar="N", help="how many seeded draws of each condition are pooled")


def chosen_conditions(args: argparse.Namespace) -> dict[str, object]:
    """The recipe's keys that those options change."""
    changes: dict[str, object] = {name: split_list(words) for name in _LISTS if (words := getattr(args, name))}
    changes |= {name: folder.absolute() for name in _FOLDERS if (folder := getattr(args, name))}
    return changes if args.draws is None else changes | {"draws": args.draws}
