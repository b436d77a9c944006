"""An audio-visual run, and where it keeps its manifests and transcripts."""

from pathlib import Path

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.systems.avsr.recipe import Recipe
from espnet_ext.systems.shared.experiment import DEV, BaseExperiment


class Experiment(BaseExperiment[Recipe]):
    TRAINING_STAGES = ("pretrain", "adapt", "prompts")

    def conditions(self, name: str) -> tuple[str, ...]:
        """Those that a set is decoded under."""
        if name == DEV:
            return self.recipe.dev_conditions
        return self.recipe.conditions if self.references(name) else (CLEAN,)

    def distortions(self, name: str, condition: str) -> Path:
        return self.folder / "distortions" / name / f"{condition}.jsonl"

    def decoded(self, name: str) -> Path:
        return self.folder / "decode" / name

    def hypotheses(self, name: str, condition: str, system: str, draw: int) -> Path:
        return self.decoded(name) / condition / f"{system}.{draw}.txt"
