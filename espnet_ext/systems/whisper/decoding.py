"""Stage 10: every system, on every held-out set, under every condition."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import batched
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, TypeAdapter

from espnet_ext.augment.distorted_set import Damages
from espnet_ext.config import parse_settings
from espnet_ext.datadir.tables import write_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, replacing, write_json
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.pipeline.jobs import Job
from espnet_ext.systems.shared.distorting import input_key, noise_part, read_manifests
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.models import model_folder, whisper_digest
from espnet_ext.systems.whisper.searching import FORMAT_VERSION, Reading, Shard, read_decode_settings
from espnet_ext.systems.whisper.set_slides import SetSlides
from espnet_ext.systems.whisper.systems import System
from espnet_ext.talk.spelling import CHINESE, in_script
from espnet_ext.text.script import Script, script_of

log = logging.getLogger(__name__)

SHARD_CLIPS = 50  # not tied to --nj, so that changing it changes nothing
_RECORD = "record.json"
_DAMAGES = TypeAdapter(Damages)


class Record(BaseModel):
    """What a set's transcripts came from."""

    format_version: int = FORMAT_VERSION
    digests: dict[str, str]  # by "<system> <condition>"
    cut: dict[str, list[str]] = {}  # by the same: the clips whose transcripts were cut short, once for each draw
    without_lips: list[str]


class SetDecoding:
    """All that is to be decoded of one set, given today's models, slide files and conditions."""

    def __init__(self, experiment: Experiment, name: str) -> None:
        self.experiment, self.name = experiment, name
        self.ids = [each.id for each in experiment.utterances(name)]
        self.manifests = read_manifests(experiment, name)
        self.slides = SetSlides(experiment, name)
        self._left_out = {each: why for each in experiment.recipe.compared if (why := self.slides.why_useless(each))}
        self.systems = [each for each in experiment.recipe.compared if each not in self._left_out]
        self._terms_in_script = cache(self._find_terms_in_script)
        self._settings = read_decode_settings(experiment)
        self._folders = {each.model: model_folder(experiment, each.model) for each in self.systems}
        self._digests = {model: whisper_digest(experiment, folder) for model, folder in self._folders.items()}

    def omissions(self) -> Iterator[str]:
        for why in dict.fromkeys(self._left_out.values()):
            names = [system.name for system, own in self._left_out.items() if own == why]
            yield f"The set {self.name} {why}, so these are not decoded on it: {', '.join(names)}."

    @cached_property
    def _readings(self) -> dict[System, dict[str, Reading]]:
        return {system: {clip: self.slides.reading(system, clip) for clip in self.ids} for system in self.systems}

    @cached_property
    def _keys(self) -> dict[tuple[System, str, int], dict[str, str]]:
        """By system, condition and draw, then by clip: a digest of all that decides the transcript."""
        common = [FORMAT_VERSION, self.experiment.crops_digest(self.name), self.experiment.recipe.language]
        inputs = {
            (condition, draw): {key: input_key(key, clips.get(key, ()), manifest.design.noise_hash) for key in self.ids}
            for condition, manifest in self.manifests.items()
            for draw, clips in manifest.draws.items()
        }
        keys = {}
        for system, readings in self._readings.items():
            digests = {
                each: fingerprint(
                    common, self._digests[system.model], self._settings.deciding(each.use), each.model_dump()
                )
                for each in set(readings.values())
            }
            for (condition, draw), clips in inputs.items():
                keys[system, condition, draw] = {key: f"{clips[key]}.{digests[readings[key]]}" for key in self.ids}
        return keys

    def _shard(self, model: str, number: int) -> Path:
        return self.experiment.decoded(".shards") / self.name / f"{model}.{number}.json"

    def _inputs(self, model: str, ids: tuple[str, ...]) -> list[dict[str, Any]]:
        """Each distinct sound and video once, with every reading of it."""
        wanted: dict[tuple[str, Damages], dict[str, Reading]] = defaultdict(dict)
        for (system, condition, draw), keys in self._keys.items():
            for clip in ids if system.model == model else ():
                damages = self.manifests[condition].draws[draw].get(clip, ())
                wanted[clip, damages][keys[clip]] = self._readings[system][clip]
        return [
            {
                "clip": clip,
                "damages": _DAMAGES.dump_python(damages, mode="json"),
                "readings": {key: each.model_dump(mode="json") for key, each in readings.items()},
            }
            for (clip, damages), readings in wanted.items()
        ]

    @cached_property
    def jobs(self) -> list[Job]:
        experiment, jobs = self.experiment, []
        noise = experiment.recipe.noise
        for model, folder in self._folders.items():
            for number, ids in enumerate(batched(self.ids, SHARD_CLIPS), 1):
                inputs, shard = self._inputs(model, ids), self._shard(model, number)
                arguments = {
                    "model": folder,
                    "digest": self._digests[model],
                    "device": "cuda" if experiment.ngpu else "cpu",
                    "language": experiment.recipe.language,
                    "settings": self._settings.model_dump(mode="json"),
                    "crops": experiment.crops(self.name),
                    "noise": [str(noise), noise_part(self.name)] if noise else None,
                    "inputs": inputs,
                    "shard": shard,
                }
                keys = sorted(key for each in inputs for key in each["readings"])
                function = "espnet_ext.systems.whisper.decoding_jobs:shard_job"
                jobs.append(Job(f"decode/{self.name}.{model}.{number}", function, arguments, keys, [shard]))
        return jobs

    def _transcript_digests(self) -> dict[str, str]:
        by_name: dict[str, list[object]] = defaultdict(list)
        for (system, condition, _), keys in self._keys.items():
            by_name[f"{system.name} {condition}"].append(keys)
        return {name: fingerprint(keys) for name, keys in by_name.items()}

    @cached_property
    def _script(self) -> Script:
        return script_of(self.experiment.references(self.name).values())

    def _in_one_script(self, text: str, reading: Reading) -> str:
        """Whisper mixes the scripts of Chinese, and follows its prompt's. The set's references decide."""
        if self.experiment.recipe.language not in CHINESE:
            return text
        return in_script(text, self._script, self._terms_in_script(reading))

    def _find_terms_in_script(self, reading: Reading) -> list[str]:
        return reading.terms() if script_of([*reading.slide.lines, *reading.keywords]) == self._script else []

    def write(self) -> None:
        texts, failures, without_lips, cut_keys = dict[str, str](), dict[str, str](), set[str](), set[str]()
        cut: dict[str, list[str]] = defaultdict(list)
        for job in self.jobs:
            shard = parse_settings(Shard, read_json(job.outputs[0]), job.outputs[0])
            texts |= shard.texts
            cut_keys.update(shard.cut)
            failures |= shard.failures
            without_lips.update(shard.without_lips)
        folder = self.experiment.decoded(self.name)
        with replacing(folder) as scratch:
            for (system, condition, draw), keys in self._keys.items():
                path = self.experiment.hypotheses(self.name, condition, system.name, draw)
                spelt = {
                    clip: self._in_one_script(texts[key], self._readings[system][clip]) for clip, key in keys.items()
                }
                write_table(scratch / path.relative_to(folder), spelt)
                cut[f"{system.name} {condition}"] += [clip for clip, key in keys.items() if key in cut_keys]
            write_table(scratch / "failures.txt", failures)
            record = Record(digests=self._transcript_digests(), cut=cut, without_lips=sorted(without_lips))
            write_json(scratch / _RECORD, record.model_dump())
        if failures:
            log.warning("  %s: %d clips could not be read; see %s", self.name, len(failures), folder / "failures.txt")

    @cached_property
    def record(self) -> Record:
        path = made_by("decode", self.experiment.decoded(self.name) / _RECORD)
        return parse_settings(Record, read_json(path), path)

    def written(self) -> Self:
        """Provided that the transcripts on disk are those that decoding would give today."""
        digests = self._transcript_digests()
        if stale := [name.split()[0] for name in digests if self.record.digests.get(name) != digests[name]]:
            raise UserError(
                f"The transcripts of {self.name} are not up to date for {name_some(dict.fromkeys(stale))}: a slide's "
                "file, a model or a setting has changed. Run --stage decode, which redoes only what that affects."
            )
        return self


def decode(experiment: Experiment) -> None:
    sets = [SetDecoding(experiment, name) for name in experiment.held_out_sets]
    for each in sets:
        for sentence in each.omissions():
            log.warning("  %s", sentence)
    # Model by model, since a process keeps only the one that it loaded last.
    jobs = sorted((job for each in sets for job in each.jobs), key=lambda job: job.arguments["model"])
    experiment.jobs.run(jobs, experiment.needs("decode"))
    for each in sets:
        each.write()
