"""A run of hmm1, and where it keeps what is its own."""

from functools import cached_property
from pathlib import Path
from typing import Any

from espnet_ext.config import merged, parse_settings, parse_yaml, read_yaml
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.hmm.features import Stream
from espnet_ext.hmm.settings import TrainSettings
from espnet_ext.pipeline.jobs import Kind, Needs
from espnet_ext.systems.hmm.recipe import DecodeSettings, Recipe
from espnet_ext.systems.hmm.systems import ALL_SYSTEMS, BASELINE, VERSION_1_SYSTEMS, System
from espnet_ext.systems.shared.conditions import ConditionsExperiment
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.versions import check_version

FORMAT_VERSION = 2
_VERSION_FILE = "hmm.json"


def _overrides(words: list[str]) -> dict[str, Any]:
    """``--ml.states 300`` is ``{ml: {states: 300}}``."""
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if len(words) % 2 or not all(word.startswith("--") for word in words[::2]):
        raise UserError('--asr_args takes keys of the training config with their values, as "--ml.states 300".')
    found: dict[str, Any] = {}
    for key, word in zip(words[::2], words[1::2], strict=True):
        value = parse_yaml(word, f"--asr_args: the value of {key}, {word},")
        for part in reversed(key.removeprefix("--").split(".")):
            value = {part: value}
        found = merged(found, value)
    return found


class Experiment(ConditionsExperiment[Recipe]):
    TRAINING_STAGES = ("ml", "mpe", "fmpe")
    SOUND_IS_ENOUGH = EITHER_IS_ENOUGH = True

    def needs(self, kind: Kind) -> Needs:
        """A pass of training is a job for each shard, on a CPU, like decoding."""
        return Needs("crop" if kind == "crop" else "decode")

    @cached_property
    def _was_version_1(self) -> bool:
        """Version 1 has a baseline, and no record of its version."""
        if not (path := self.folder / _VERSION_FILE).exists():
            return self.weights(BASELINE).exists()
        check_version(path, read_json(path).get("format_version"), FORMAT_VERSION)
        return False

    @property
    def is_version_1(self) -> bool:
        """Such a folder keeps its results, with clean training and unadapted packed models, until it gets copies."""
        return self._was_version_1 and not self.settings.noisy_copies

    def record_version(self) -> None:
        if not self.is_version_1:
            write_json(self.folder / _VERSION_FILE, {"format_version": FORMAT_VERSION})

    @cached_property
    def settings(self) -> TrainSettings:
        defaults = TrainSettings(noisy_copies=()) if self._was_version_1 else TrainSettings()
        given = merged(merged(defaults.model_dump(), self.recipe.training_config()), _overrides(self.asr_args))
        return parse_settings(TrainSettings, given, f"{self.recipe.asr_config}{' or --asr_args' * bool(self.asr_args)}")

    @cached_property
    def decode_settings(self) -> DecodeSettings:
        path = self.recipe.inference_config
        return parse_settings(DecodeSettings, read_yaml(path), path)

    @property
    def words(self) -> Path:
        return self.folder / "words"

    def grammar(self, name: str) -> Path:
        return made_by("words", self.words / "grammars" / f"{name}.txt")

    @property
    def features(self) -> Path:
        return self.folder / "features"

    @cached_property
    def widths(self) -> dict[Stream, int]:
        """The streams that are modelled, each with the number of its coefficients."""
        return read_json(made_by("features", self.features / "summary.json"))["widths"]

    @cached_property
    def systems(self) -> list[System]:
        """The recipe's that these streams allow, with each grammar."""
        streams = tuple(self.widths)
        names = VERSION_1_SYSTEMS if self.is_version_1 and self.recipe.systems == ALL_SYSTEMS else self.recipe.systems
        usable = [each for each in map(System.parse, names) if each.can_use(streams)]
        if not usable:
            raise UserError(
                f"Only {streams[0]} is modelled, which none of the systems reads alone. Add ml_{streams[0][0]}."
            )
        return [each._replace(grammar=name) for name in ("", *list(self.recipe.grammars)[1:]) for each in usable]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys([BASELINE, *(each.model for each in self.systems)]))

    def model(self, name: str) -> Path:
        return made_by(name.split("_")[0], self.weights(name))

    def estimator(self, name: str) -> Path:
        return self.folder / name / "weigher.safetensors"
