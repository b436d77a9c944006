"""A whisper1 run, and where it keeps its slides and models."""

from functools import cached_property
from pathlib import Path

from espnet_ext.datadir.set_names import DEV, TRAIN, is_for_training
from espnet_ext.errors import UserError
from espnet_ext.systems.shared.conditions import ConditionsExperiment
from espnet_ext.systems.whisper.recipe import Recipe


class Experiment(ConditionsExperiment[Recipe]):
    TRAINING_STAGES = ("standins", "audio", "lips", "terms")
    SOUND_IS_ENOUGH = True

    @cached_property
    def phases(self) -> list[str]:
        return self.recipe.phases()

    @cached_property
    def training_sets(self) -> list[str]:
        """None if nothing is trained, so that nothing is cropped in vain."""
        if not (self.phases or self.uses_random_whisper):
            return []
        if absent := [name for name in (TRAIN, DEV) if name not in self._prepared]:
            raise UserError(
                f"The corpus has no {' or '.join(absent)} set, so {', '.join(self.phases) or 'Whisper'} cannot "
                "be trained. Add the data, or only decode: --systems whisper whisper+ocr+bias."
            )
        return super().training_sets

    @property
    def held_out_sets(self) -> list[str]:
        if all(map(is_for_training, self._prepared)):
            raise UserError("The corpus has only training sets, so there is nothing to decode. Add dev or test.")
        return [name for name in super().held_out_sets if name in self._prepared]

    @property
    def uses_random_whisper(self) -> bool:
        return not self.recipe.whisper

    def slides(self, name: str) -> Path:
        return self.folder / "slides" / name

    def packed(self, training: str) -> Path:
        return self.folder / training / "packed"
