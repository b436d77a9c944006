"""What the stages decode and adapt decode: the systems without fMLLR, and those with it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any, Literal

from espnet_ext.augment.corruption import Corruption
from espnet_ext.datadir.groups import even_groups
from espnet_ext.datadir.set_names import DEV
from espnet_ext.hmm.adaptation import LONGEST_ADAPTED_S
from espnet_ext.hmm.decoder import SearchSettings
from espnet_ext.media.clock import FPS
from espnet_ext.pipeline.fingerprint import content, fingerprint
from espnet_ext.systems.hmm.decoding_jobs import Files
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.hmm.systems import BASELINE, System
from espnet_ext.systems.hmm.training import current_models
from espnet_ext.systems.hmm.weighing import current_estimators
from espnet_ext.systems.hmm.words import (
    LEXICON,
    check_words_are_current,
    scoring_unit,
    spoken_references,
    writes_spaces,
)
from espnet_ext.systems.shared import evaluation
from espnet_ext.systems.shared.cropping import open_crops
from espnet_ext.systems.shared.evaluation import Batch, Trial
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.shared.shards import Input

_METHOD = 1  # raise it with any change to what the inner loop finds
_SHARD_FRAMES = 6 * 60 * FPS


def _key_of(corruption: Corruption) -> str:
    """In the form that the keys of stored transcripts were made from."""
    return f"Damage({', '.join(f'{name}={value!r}' for name, value in vars(corruption).items())})"


class Evaluation(evaluation.Evaluation[Experiment, SearchSettings]):
    DECODER = "espnet_ext.systems.hmm.decoding_jobs:decode"

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        check_words_are_current(experiment)
        self.models, self.estimators = current_models(experiment, experiment.models), current_estimators(experiment)
        self.unit, self.spaces = scoring_unit(experiment), writes_spaces(experiment)
        self._references = cache(lambda name: spoken_references(experiment, name))
        self._speakers, self._batch_keys = cache(self._find_speakers), dict[tuple, str]()
        lexicon, names = made_by("words", experiment.words / LEXICON), enumerate(experiment.recipe.grammars)
        grammars = {name if place else "": experiment.grammar(name) for place, name in names}
        self._words = {name: [content(path), content(lexicon)] for name, path in grammars.items()}
        self._files = Files(
            models=tuple((name, experiment.model(name)) for name in self.models),
            estimators=tuple((name, experiment.estimator(name)) for name in self.estimators),
            grammars=tuple(grammars.items()),
            lexicon=lexicon,
            digest=fingerprint(self.models, self.estimators, self._words),
        )
        # Adaptation starts from its transcripts.
        self.baseline = System(BASELINE, "av" if len(experiment.widths) > 1 else next(iter(experiment.widths))[0])
        self.adapts = any(each.adaptation != "none" for each in experiment.systems)
        self.named = {each.name: each for each in [*experiment.systems, *[self.baseline] * self.adapts]}

    def systems(self, name: str) -> list[str]:
        return [key for key, each in self.named.items() if (each.adaptation != "none") == (self.stage == "adapt")]

    def scored_systems(self, name: str) -> list[str]:
        return list(self.named)

    @cached_property
    def adaptation(self) -> "Adaptation":
        return Adaptation(self)

    def stage_with(self, system: str) -> "Evaluation":
        """The one that decodes it."""
        return self if self.named[system].adaptation == "none" else self.adaptation

    def check(self, name: str) -> None:
        self.record(name)
        if self.adapts:
            self.adaptation.record(name)

    def references(self, name: str) -> dict[str, str]:
        return self._references(name)

    def record_path(self, name: str) -> Path:
        return self.folder(name) / f"{self.stage}.json"

    def candidates(self, system: str, condition: str) -> list[SearchSettings]:
        recipe, settings, own = self.experiment.recipe, self.experiment.decode_settings, self.named[system]
        is_noisy = any(each.streams != "video" for each in recipe.condition(condition))
        weights: dict[str, Sequence[float | Literal["dynamic"]]] = {
            "a": [1.0],
            "v": [0.0],
            "av": [settings.noisy_weight if is_noisy else settings.clean_weight],
            "av_tuned": settings.tuned_weights,
            "av_dynamic": ["dynamic"],
        }
        grammar = recipe.grammars[recipe.grammar_name(own)]
        limits, penalties = settings.model_dump(include={"beam", "most_tokens"}), sorted(grammar.penalties, key=abs)
        tilts = settings.audio_odds if own.reading == "av_dynamic" else [1.0]
        return [
            SearchSettings(audio_weight=weight, audio_odds=odds, lm_weight=lm_weight, penalty=penalty, **limits)
            for weight, odds, lm_weight, penalty in product(weights[own.reading], tilts, grammar.lm_weights, penalties)
        ]

    def tuned_under(self, system: str, condition: str) -> Iterable[str]:
        """A dynamic system is not told the condition, so it has one search for all."""
        on_dev = self.manifests(DEV)
        return [condition] if condition in on_dev and self.named[system].reading != "av_dynamic" else on_dev

    def _find_speakers(self, name: str) -> list[list[list[str]]]:
        """For each job, each speaker's clips. Without adaptation, speakers do not matter."""
        speakers = {each.id: each.speaker for each in self.experiment.utterances(name)}
        known = open_crops(self.experiment.crops(name), list(speakers)).frame_counts
        counts = {clip: known.get(clip, 0) for clip in speakers}
        if self.stage == "decode":
            return [[group] for group in even_groups(counts, _SHARD_FRAMES)]
        by_speaker: dict[str, dict[str, int]] = defaultdict(dict)
        for clip, speaker in speakers.items():
            by_speaker[speaker][clip] = counts[clip]
        parts = {part[0]: part for own in by_speaker.values() for part in even_groups(own, LONGEST_ADAPTED_S * FPS)}
        sizes = {first: sum(map(counts.__getitem__, part)) for first, part in parts.items()}
        return [[parts[first] for first in group] for group in even_groups(sizes, _SHARD_FRAMES)]

    def groups(self, name: str) -> list[list[str]]:
        return [[clip for clips in speakers for clip in clips] for speakers in self._speakers(name)]

    def first_pass(self, condition: str) -> SearchSettings | None:
        return None

    def _batch_key(self, batch: Batch) -> str:
        """A speaker's other clips decide a transcript too."""
        if batch[:4] not in self._batch_keys:
            speakers = [
                {clip: list(map(_key_of, batch.corruptions[clip])) for clip in clips}
                for clips in self._speakers(batch.set)[batch.number - 1]
            ]
            first_pass, settings = self.first_pass(batch.condition), self.experiment.decode_settings.adaptation
            adapting = first_pass and [
                first_pass.model_dump(),
                settings.model_dump(),
                self.models[BASELINE],
                self._words[""],
            ]
            crops = self.experiment.crops_digest(batch.set)
            self._batch_keys[batch[:4]] = fingerprint(_METHOD, crops, speakers, batch.noise_hash, self.spaces, adapting)
        return self._batch_keys[batch[:4]]

    def trials(self, system: str, search: SearchSettings, batch: Batch) -> Sequence[Trial]:
        own, wanted = self.named[system], self.experiment.decode_settings.confidences
        confidences = wanted is None or own._replace(grammar="").name in wanted
        estimator = self.estimators[own.model] if own.reading == "av_dynamic" else None
        deciding = self.models[own.model], estimator, self._words[own.grammar], own, search.model_dump(), confidences
        spec = {"system": own, "search": search.model_dump(), "confidences": confidences}
        return [Trial(fingerprint(self._batch_key(batch), deciding), spec)] * len(batch.corruptions)

    def inputs(self, system: str, batch: Batch) -> Sequence[tuple[str, Input]]:
        return [(clip, Input(clip, corruptions)) for clip, corruptions in batch.corruptions.items()]

    def job(self, system: str, batch: Batch) -> tuple[str, Path]:
        name = f"{self.stage}/{batch.set}.{batch.condition}.{batch.draw}.{batch.number}"
        return name, self.folder(".shards") / f"{name}.json"

    def setup(self, system: str, batch: Batch) -> dict[str, Any]:
        experiment = self.experiment
        return {
            "files": self._files,
            "crop": experiment.recipe.crop,
            "features": experiment.settings.features,
            "spaces": self.spaces,
            "speakers": self._speakers(batch.set)[batch.number - 1],
            "first_pass": self.first_pass(batch.condition),
            "adaptation": experiment.decode_settings.adaptation,
        }

    def decode(self) -> None:
        if self.systems(DEV):
            super().decode()

    def adapt(self) -> None:
        self.adaptation.decode()


class Adaptation(Evaluation):
    stage = "adapt"

    def __init__(self, unadapted: Evaluation) -> None:
        super().__init__(unadapted.experiment)
        self._unadapted = unadapted

    def first_pass(self, condition: str) -> SearchSettings:
        return self._unadapted.chosen(self.baseline.name, condition)
