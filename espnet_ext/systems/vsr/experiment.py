"""A lip-reading run, and where it keeps its transcripts."""

from functools import cached_property
from pathlib import Path

from espnet_ext.datadir.set_names import PRETRAIN, TRAIN
from espnet_ext.errors import UserError
from espnet_ext.systems.shared.experiment import BaseExperiment
from espnet_ext.systems.vsr.recipe import Recipe


class Experiment(BaseExperiment[Recipe]):
    @cached_property
    def training_sets(self) -> list[str]:
        names = super().training_sets
        if self.recipe.track == "fixed" and set(names) - {TRAIN, PRETRAIN}:
            raise UserError(f"{self.folder} has extra data, which the fixed track does not allow. Start from stage 1.")
        return names

    def decoded(self, system: str) -> Path:
        return self.folder / system / "decode"

    def hypotheses(self, system: str, name: str, with_lm: bool = True) -> Path:
        """``system`` may also be ``rover``."""
        return self.decoded(system) / name / ("text" if with_lm else "text.no_lm")
