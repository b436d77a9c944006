"""The jobs of stages 11 and 12, and all that decides their transcripts."""

from collections import defaultdict

from espnet_ext.augment.distorted_set import Damages, Design
from espnet_ext.datadir.set_names import DEV
from espnet_ext.hmm.decoder import SearchSettings
from espnet_ext.media.clock import FPS
from espnet_ext.pipeline.fingerprint import content, fingerprint
from espnet_ext.pipeline.jobs import Job
from espnet_ext.systems.hmm.decoding_jobs import FORMAT_VERSION, Files, Order, Reading
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.hmm.observing import even_groups
from espnet_ext.systems.hmm.systems import BASELINE, System
from espnet_ext.systems.hmm.training import current_models
from espnet_ext.systems.hmm.weighing import current_weighers
from espnet_ext.systems.hmm.words import LEXICON, scoring_unit, spoken_references, writes_spaces
from espnet_ext.systems.shared.cropping import open_crops
from espnet_ext.systems.shared.distorting import noise_part, read_manifests
from espnet_ext.systems.shared.experiment import made_by

STAGES = ("decode", "adapt")
_SHARD_FRAMES = 6 * 60 * FPS
_ADAPTED_FRAMES = 30 * 60 * FPS  # a speaker with more is adapted in parts, which bounds a job's memory


def baseline_of(experiment: Experiment) -> System:
    """The system whose transcripts adaptation starts from."""
    return System(BASELINE, "av" if len(experiment.widths) > 1 else next(iter(experiment.widths))[0])


def systems_of(experiment: Experiment, stage: str) -> list[System]:
    adapted = [each for each in experiment.systems if each.adaptation != "none"]
    plain = [each for each in experiment.systems if each.adaptation == "none"]
    return (
        adapted if stage == "adapt" else list(dict.fromkeys([*plain, *([baseline_of(experiment)] if adapted else [])]))
    )


class Plan:
    """Of the stage decode or adapt."""

    def __init__(self, experiment: Experiment, stage: str) -> None:
        self.experiment, self.stage, self.systems = experiment, stage, systems_of(experiment, stage)
        self.models, self.weighers = current_models(experiment, experiment.models), current_weighers(experiment)
        lexicon = made_by("words", experiment.words / LEXICON)
        grammars = {
            name if place else "": experiment.grammar(name) for place, name in enumerate(experiment.recipe.grammars)
        }
        self.words = {name: [content(path), content(lexicon)] for name, path in grammars.items()}
        self.spaces = writes_spaces(experiment)
        self.dev_references, self.unit = spoken_references(experiment, DEV), scoring_unit(experiment)
        self.files = Files(
            models=tuple((name, experiment.model(name)) for name in self.models),
            weighers=tuple((name, experiment.weigher(name)) for name in self.weighers),
            grammars=tuple(grammars.items()),
            lexicon=lexicon,
            digest=fingerprint(self.models, self.weighers, self.words),
        )

    def inputs(self, name: str) -> str:
        """Of all that a set's record depends on but its conditions."""
        experiment, recipe = self.experiment, self.experiment.recipe
        searches = [
            experiment.decode_settings.model_dump(),
            {key: each.model_dump(exclude={"source"}) for key, each in recipe.grammars.items()},
        ]
        sets = [(experiment.crops_digest(each), _speakers(experiment, each)) for each in (DEV, name)]
        dev = [each.design.model_dump() for each in read_manifests(experiment, DEV).values()]
        return fingerprint(self.files.digest, self.systems, searches, sets, dev, self.dev_references, self.unit)

    def _reading(self, system: System, search: SearchSettings, shared: str) -> Reading:
        wanted = self.experiment.decode_settings.confidences
        confidences = wanted is None or system._replace(grammar="").name in wanted
        weigher = self.weighers[system.model] if system.reading == "av_dynamic" else None
        own = self.models[system.model], weigher, self.words[system.grammar], system, search.model_dump(), confidences
        return Reading(system=system, search=search, confidences=confidences, key=fingerprint(shared, own))

    def groups(self, name: str) -> list[list[list[str]]]:
        """For each job, each speaker's clips. Without adaptation, speakers do not matter."""
        speakers = _speakers(self.experiment, name)
        known = open_crops(self.experiment.crops(name), list(speakers)).frame_counts
        counts = {clip: known.get(clip, 0) for clip in speakers}
        if self.stage == "decode":
            return [[group] for group in even_groups(counts, _SHARD_FRAMES)]
        by_speaker: dict[str, dict[str, int]] = defaultdict(dict)
        for clip, speaker in speakers.items():
            by_speaker[speaker][clip] = counts[clip]
        parts = {part[0]: part for own in by_speaker.values() for part in even_groups(own, _ADAPTED_FRAMES)}
        sizes = {first: sum(map(counts.__getitem__, part)) for first, part in parts.items()}
        return [[parts[first] for first in group] for group in even_groups(sizes, _SHARD_FRAMES)]

    def job(
        self,
        name: str,
        condition: str,
        label: str,
        speakers: list[dict[str, Damages]],
        design: Design,
        searches: dict[System, list[SearchSettings]],
        first_pass: SearchSettings | None,
    ) -> Job:
        experiment, adaptation = self.experiment, self.experiment.decode_settings.adaptation
        adapting = first_pass and [
            first_pass.model_dump(),
            adaptation.model_dump(),
            self.models[BASELINE],
            self.words[""],
        ]
        shared = fingerprint(
            FORMAT_VERSION, experiment.crops_digest(name), speakers, design.noise_hash, self.spaces, adapting
        )
        order = Order(
            files=self.files,
            crops=experiment.crops(name),
            noise=(str(experiment.recipe.noise), noise_part(name)) if experiment.recipe.noise else None,
            features=experiment.settings.features,
            spaces=self.spaces,
            speakers=speakers,
            readings=[self._reading(system, each, shared) for system, tried in searches.items() for each in tried],
            first_pass=first_pass,
            adaptation=adaptation,
        )
        job_name = f"{self.stage}/{name}.{condition}.{label}"
        out = experiment.decoded(".shards") / f"{job_name}.json"
        arguments = {"order": order.model_dump(mode="json"), "out": out}
        keys = [each.key for each in order.readings]
        return Job(job_name, "espnet_ext.systems.hmm.decoding_jobs:shard_job", arguments, keys, [out])


def _speakers(experiment: Experiment, name: str) -> dict[str, str]:
    return {each.id: each.speaker for each in experiment.utterances(name)}
