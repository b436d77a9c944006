"""Stage 10: tune each system's search on dev, then decode the test sets, under every condition."""

import logging
from itertools import batched
from statistics import mean
from typing import Any

from pydantic import BaseModel, TypeAdapter

from espnet_ext.augment.distorted_set import Damages, Design, DistortedSet
from espnet_ext.config import parse_settings
from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import write_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, replacing, write_json
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.pipeline.jobs import Job
from espnet_ext.scoring.errors import pooled, score
from espnet_ext.systems.avsr.experiment import Experiment
from espnet_ext.systems.avsr.shards import FORMAT_VERSION, Reading, Shard
from espnet_ext.systems.avsr.systems import BACKBONE, SYSTEMS
from espnet_ext.systems.avsr.training import stage_of
from espnet_ext.systems.shared.decoding import (
    check_crop_settings,
    digest_networks,
    lm_weights,
    read_decode_settings,
    search_candidates,
    warn_of_skipped_lm,
)
from espnet_ext.systems.shared.distorting import current_designs, input_key, noise_part, read_manifests
from espnet_ext.systems.shared.experiment import made_by

log = logging.getLogger(__name__)

SHARD_CLIPS = 25  # each stands for some hundred inputs; not tied to --nj, so that changing it changes nothing
_RECORD = "record.json"
_DAMAGES = TypeAdapter(list[Damages])


class Decoded(BaseModel):
    networks: str
    search: SearchSettings
    parameters: int
    error_rate: float | None  # on dev, the mean over the conditions
    tried: list[dict[str, Any]]  # every search, with that error rate


class Record(BaseModel):
    """What a set's transcripts came from."""

    format_version: int = FORMAT_VERSION
    crops: str
    systems: dict[str, Decoded]
    conditions: dict[str, Design]


def _phases(experiment: Experiment) -> list[str]:
    return list(dict.fromkeys([BACKBONE, *(SYSTEMS[name].phase for name in experiment.recipe.systems)]))


def _networks_digests(experiment: Experiment) -> dict[str, str]:
    """By phase. The backbone counts for all, since they share its frontends' outputs."""
    lm, tokens = lm_weights(experiment), made_by("tokens", experiment.tokens)
    own = {
        phase: digest_networks(made_by(stage_of(phase), experiment.weights(phase)), lm, tokens)
        for phase in _phases(experiment)
    }
    return {phase: fingerprint(digest, own[BACKBONE]) for phase, digest in own.items()}


def read_records(experiment: Experiment, names: list[str]) -> dict[str, Record]:
    """Of these sets, provided that they were decoded with today's networks, searches, crops and conditions."""
    digests, records = _networks_digests(experiment), {}
    candidates = [each.model_dump() | {"error_rate": None} for each in search_candidates(experiment)]
    for name in dict.fromkeys([DEV, *names]):
        path = made_by("decode", experiment.decoded(name) / _RECORD)
        records[name] = record = parse_settings(Record, read_json(path), path)
        stale: list[str] = [
            system
            for system in experiment.recipe.systems
            if system not in record.systems
            or record.systems[system].networks != digests[SYSTEMS[system].phase]
            or record.systems[system].search != records[DEV].systems[system].search
            or [each | {"error_rate": None} for each in records[DEV].systems[system].tried] != candidates
        ]
        designs, _ = current_designs(experiment, name)
        stale += [condition for condition, design in designs.items() if record.conditions.get(condition) != design]
        stale += ["the crops"] if record.crops != experiment.crops_digest(name) else []
        if stale:
            raise UserError(
                f"The transcripts of {name} are not up to date for {name_some(stale)}. "
                "Give the options that they were made with, such as --noise, or run --stage distort."
            )
    return records


class _SetDecoding:
    def __init__(
        self, experiment: Experiment, name: str, searches: dict[str, list[SearchSettings]], digests: dict[str, str]
    ) -> None:
        self.experiment, self.name, self.digests = experiment, name, digests
        self.ids = [each.id for each in experiment.utterances(name)]
        self.manifests = read_manifests(experiment, name)
        for phase in digests:
            check_crop_settings(experiment, phase, name)
        self.noise_hash = next(filter(None, (each.design.noise_hash for each in self.manifests.values())), None)
        self.readings = {
            system: [Reading(system=system, search=search, key=self._key(system, search)) for search in tried]
            for system, tried in searches.items()
        }
        self.jobs = [self._job(number, ids) for number, ids in enumerate(batched(self.ids, SHARD_CLIPS), 1)]

    def _key(self, system: str, search: SearchSettings) -> str:
        inputs = self.digests[SYSTEMS[system].phase], self.experiment.crops_digest(self.name)
        # What was read from both streams without bringing them into step must not mix with what is read now.
        method = () if SYSTEMS[system].only else ("in step",)
        return fingerprint(FORMAT_VERSION, system, search.model_dump(), *inputs, *method)

    def _job(self, number: int, ids: tuple[str, ...]) -> Job:
        experiment, recipe = self.experiment, self.experiment.recipe
        draws = [draw for manifest in self.manifests.values() for draw in manifest.draws.values()]
        # Different conditions and draws often do the same to a clip: nothing at all, for one.
        distinct = {key: list(dict.fromkeys(draw.get(key, ()) for draw in draws)) for key in ids}
        work = {
            "inputs": {key: _DAMAGES.dump_python(damages, mode="json") for key, damages in distinct.items()},
            "readings": [each.model_dump(mode="json") for readings in self.readings.values() for each in readings],
            "noise_hash": self.noise_hash,
        }
        lm, shard = lm_weights(experiment), experiment.decoded(".shards") / self.name / f"{number}.json"
        arguments = {
            "networks": {
                "token_dir": str(experiment.tokens),
                "token_type": recipe.tokens.type,
                "weights": [[phase, str(experiment.weights(phase)), digest] for phase, digest in self.digests.items()],
                "lm_weights": lm and str(lm),
                "device": "cuda" if experiment.ngpu else "cpu",
            },
            "crops": experiment.crops(self.name),
            "noise": [str(recipe.noise), noise_part(self.name)] if recipe.noise else None,
            "batch_size": read_decode_settings(experiment).batch_size,
            "shard": shard,
        }
        function = "espnet_ext.systems.avsr.decoding_jobs:shard_job"
        return Job(f"decode/{self.name}.{number}", function, arguments | work, depends_on=work, outputs=[shard])

    def _gather(self) -> Shard:
        whole = Shard()
        for job in self.jobs:
            shard = parse_settings(Shard, read_json(job.outputs[0]), job.outputs[0])
            for key, texts in shard.texts.items():
                whole.texts.setdefault(key, {}).update(texts)
            whole.failures |= shard.failures
            whole.parameters |= shard.parameters
        return whole

    def _texts(self, found: Shard, reading: Reading, manifest: DistortedSet) -> dict[int, dict[str, str]]:
        """By draw, then by clip."""
        texts, noticed = found.texts[reading.key], SYSTEMS[reading.system].noticed
        return {
            number: {key: texts[input_key(key, noticed(draw.get(key, ())), self.noise_hash)] for key in self.ids}
            for number, draw in manifest.draws.items()
        }

    def _error_rate(self, found: Shard, reading: Reading) -> float:
        references, unit = self.experiment.references(self.name), self.experiment.recipe.unit
        return mean(
            pooled([score(references, texts, unit) for texts in self._texts(found, reading, each).values()]).error_rate
            for each in self.manifests.values()
        )

    def write(self) -> Record:
        """The transcripts of each system's best search. The earlier search wins a tie."""
        found, folder, systems = self._gather(), self.experiment.decoded(self.name), {}
        with replacing(folder) as scratch:
            for system, readings in self.readings.items():
                rates = {each.key: self._error_rate(found, each) for each in readings if self.name == DEV}
                best, phase = min(readings, key=lambda each: rates.get(each.key, 0)), SYSTEMS[system].phase
                for condition, manifest in self.manifests.items():
                    for draw, texts in self._texts(found, best, manifest).items():
                        path = self.experiment.hypotheses(self.name, condition, system, draw)
                        write_table(scratch / path.relative_to(folder), texts)
                systems[system] = Decoded(
                    networks=self.digests[phase],
                    search=best.search,
                    parameters=found.parameters[phase],
                    error_rate=rates.get(best.key),
                    tried=[each.search.model_dump() | {"error_rate": rates.get(each.key)} for each in readings],
                )
            designs = {condition: manifest.design for condition, manifest in self.manifests.items()}
            record = Record(crops=self.experiment.crops_digest(self.name), systems=systems, conditions=designs)
            write_table(scratch / "failures.txt", found.failures)
            write_json(scratch / _RECORD, record.model_dump(mode="json"))
        if found.failures:
            log.warning("  %s: %d clips lack a stream; see %s", self.name, len(found.failures), folder / "failures.txt")
        return record


def decode(experiment: Experiment) -> None:
    warn_of_skipped_lm(experiment)
    digests, candidates = _networks_digests(experiment), search_candidates(experiment)
    dev = _SetDecoding(experiment, DEV, dict.fromkeys(experiment.recipe.systems, candidates), digests)
    experiment.jobs.run(dev.jobs, experiment.needs("decode"))
    chosen = {system: [decoded.search] for system, decoded in dev.write().systems.items()}
    tests = [_SetDecoding(experiment, name, chosen, digests) for name in experiment.test_sets]
    experiment.jobs.run([job for each in tests for job in each.jobs], experiment.needs("decode"))
    for each in tests:
        each.write()
