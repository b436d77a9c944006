"""What a whisper1 run decodes. A transcript's key holds its slide, so a correction decodes only that slide's clips."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from espnet_ext.config import parse_settings, read_yaml
from espnet_ext.inference.settings import WhisperDecoding, WhisperSearch
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.slides.acceptance import BASE, WEIGHTS
from espnet_ext.systems.shared import evaluation
from espnet_ext.systems.shared.evaluation import Batch, Trial
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.models import model_folder, whisper_digest
from espnet_ext.systems.whisper.set_slides import SetSlides, ShownSlide
from espnet_ext.systems.whisper.systems import BLANK_VIDEO, System
from espnet_ext.text.script import CHINESE, Script, in_script, script_of

log = logging.getLogger(__name__)

_METHOD = 1  # raise it with any change to what the inner loop finds


class DecodeSettings(WhisperDecoding):
    batch_size: PositiveInt = 8  # utterances searched together


def read_decode_settings(experiment: Experiment) -> DecodeSettings:
    path = experiment.recipe.inference_config
    return parse_settings(DecodeSettings, read_yaml(path), path)


class Evaluation(evaluation.Evaluation[Experiment, WhisperSearch]):
    DECODER = "espnet_ext.systems.whisper.decoding_jobs:decode"
    SHARD_CLIPS = 50
    FOLDS = True

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self.slides = cache(lambda name: SetSlides(experiment, name))
        self._script = cache(lambda name: script_of(experiment.references(name).values()))
        self._digest = cache(lambda model: whisper_digest(experiment, model_folder(experiment, model)))
        self._trial, self._system = cache(self._make_trial), cache(System.named)

    @cached_property
    def _settings(self) -> DecodeSettings:
        return read_decode_settings(self.experiment)

    def script(self, name: str) -> Script | None:
        """Whisper mixes the scripts of Chinese, and follows its prompt's. The set's references decide."""
        return self._script(name) if self.experiment.recipe.language in CHINESE else None

    def systems(self, name: str) -> list[str]:
        return [each.name for each in self.experiment.recipe.compared if not self.slides(name).why_useless(each)]

    def omissions(self, name: str) -> Iterator[str]:
        reasons = {each.name: self.slides(name).why_useless(each) for each in self.experiment.recipe.compared}
        for why in dict.fromkeys(filter(None, reasons.values())):
            names = [system for system, own in reasons.items() if own == why]
            yield f"The set {name} {why}, so these are not decoded on it: {', '.join(names)}."

    def is_usable(self, system: str) -> bool:
        return not (self._system(system).wrong or self._system(system).model == BLANK_VIDEO)

    def candidates(self, system: str, condition: str) -> list[WhisperSearch]:
        own, settings = self._system(system), self._settings.model_dump(exclude={"batch_size"})
        slides: dict[str, Any] = {"slide_use": own.use, "slide_texts": own.texts} if own.texts else {}
        return [WhisperSearch(**settings, **slides, lines_are_terms=self.experiment.recipe.scored_terms == "lines")]

    def _make_trial(self, model: str, shown: ShownSlide, name: str) -> Trial:
        settings, experiment = self._settings, self.experiment
        own = {"prompt": settings.prompt.model_dump(), "bias": [settings.bias.model_dump(), BASE, list(WEIGHTS)]}
        beam = settings.model_dump(include={"beam_size", "length_penalty"})
        common = [_METHOD, experiment.crops_digest(name), experiment.recipe.language]
        deciding = [beam, settings.precision, shown.use, own.get(shown.use or "")]
        slide = shown.model_dump(exclude={"slide": {"unread"}})
        return Trial(fingerprint(common, self._digest(model), deciding, slide), shown.model_dump(mode="json"))

    def trials(self, system: str, search: WhisperSearch, batch: Batch) -> Sequence[Trial]:
        own, slides = self._system(system), self.slides(batch.set)
        return [self._trial(own.model, slides.shown(own, clip), batch.set) for clip in batch.corruptions]

    def job(self, system: str, batch: Batch) -> tuple[str, Path]:
        part = f"{self._system(system).model}.{batch.number}"
        return f"decode/{batch.set}.{part}", self.folder(".shards") / batch.set / f"{part}.json"

    def setup(self, system: str, batch: Batch) -> dict[str, Any]:
        model, experiment = self._system(system).model, self.experiment
        return {
            "model": [model_folder(experiment, model), self._digest(model), "cuda" if experiment.ngpu else "cpu"],
            "language": experiment.recipe.language,
            "settings": self._settings.model_dump(exclude={"batch_size"}),
            "batch_size": self._settings.batch_size,
        }

    def spelt(self, system: str, name: str, clip: str, text: str) -> str:
        if not (script := self.script(name)):
            return text
        shown = self.slides(name).shown(self._system(system), clip)
        return in_script(text, script, shown.texts.terms_in(script, shown.lines_are_terms))

    def decode(self) -> None:
        for name in self.experiment.held_out_sets:
            for sentence in self.omissions(name):
                log.warning("  %s", sentence)
        super().decode()
