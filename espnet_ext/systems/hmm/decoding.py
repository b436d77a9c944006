"""Stages 11 and 12: choose each system's search on dev, then decode the test sets, without and with fMLLR."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from espnet_ext.augment.distorted_set import DistortedSet
from espnet_ext.config import parse_settings
from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import write_table
from espnet_ext.files import read_json, write_json
from espnet_ext.hmm.decoder import SearchSettings
from espnet_ext.pipeline.jobs import Job
from espnet_ext.scoring.errors import pooled, score
from espnet_ext.scoring.transcripts import Transcript, write_transcripts
from espnet_ext.systems.hmm.decoding_jobs import Order, Shard
from espnet_ext.systems.hmm.decoding_plan import Plan, baseline_of, systems_of
from espnet_ext.systems.hmm.decoding_record import Record, read_record, record_path
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.hmm.systems import System
from espnet_ext.systems.hmm.tuning import Trials, Tried, candidates, chosen
from espnet_ext.systems.shared.distorting import read_manifests

log = logging.getLogger(__name__)

Searches = dict[str, dict[System, list[SearchSettings]]]  # by condition


class _Found:
    """The transcripts of a set's jobs, and the clips that lack a stream."""

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}
        self.draws: dict[tuple[str, System, SearchSettings], dict[int, dict[str, Transcript]]] = defaultdict(dict)

    def add(self, condition: str, draw: int, jobs: Sequence[Job]) -> None:
        for job in jobs:
            shard = parse_settings(Shard, read_json(job.outputs[0]), job.outputs[0])
            self.failures |= shard.failures
            for each in Order(**job.arguments["order"]).readings:
                self.draws[condition, each.system, each.search].setdefault(draw, {}).update(shard.transcripts[each.key])

    def rates(self, plan: Plan, condition: str, system: System, searches: list[SearchSettings]) -> Iterator[Tried]:
        for search in searches:
            texts = (
                {key: each.text for key, each in draw.items()}
                for draw in self.draws[condition, system, search].values()
            )
            scores = [score(plan.dev_references, each, plan.unit) for each in texts]
            yield Tried(search=search, error_rate=pooled(scores).error_rate)


def _run_jobs(plan: Plan, name: str, manifests: dict[str, DistortedSet], searches: Searches) -> _Found:
    experiment, groups, jobs = plan.experiment, plan.groups(name), {}
    unadapted = read_record(experiment, "decode", DEV).tried if plan.stage == "adapt" else None
    for condition, manifest in manifests.items():
        first_pass = chosen(experiment, unadapted, baseline_of(experiment), condition) if unadapted else None
        for draw, damages in manifest.draws.items():
            shards = ([{clip: damages.get(clip, ()) for clip in clips} for clips in group] for group in groups)
            jobs[condition, draw] = [
                plan.job(name, condition, f"{draw}.{n}", speakers, manifest.design, searches[condition], first_pass)
                for n, speakers in enumerate(shards, 1)
            ]
    experiment.jobs.run([job for own in jobs.values() for job in own], experiment.needs("decode"))
    found = _Found()
    for (condition, draw), own in jobs.items():
        found.add(condition, draw, own)
    return found


def _decode_set(plan: Plan, name: str, on_dev: Trials | None) -> Trials:
    """Without ``on_dev``, this is dev: every search is tried, and their error rates are given."""
    experiment, manifests = plan.experiment, read_manifests(plan.experiment, name)
    (path := record_path(experiment, plan.stage, name)).unlink(missing_ok=True)
    searches: Searches = {
        condition: {
            each: [chosen(experiment, on_dev, each, condition)] if on_dev else candidates(experiment, each, condition)
            for each in plan.systems
        }
        for condition in manifests
    }
    found = _run_jobs(plan, name, manifests, searches)
    tried = on_dev or {
        condition: {each.name: list(found.rates(plan, condition, each, own)) for each, own in by_system.items()}
        for condition, by_system in searches.items()
    }
    record = Record(
        inputs=plan.inputs(name),
        conditions={condition: manifest.design for condition, manifest in manifests.items()},
        searches={
            condition: {each.name: chosen(experiment, tried, each, condition) for each in plan.systems}
            for condition in manifests
        },
        tried={} if on_dev else tried,
    )
    for condition, system in product(manifests, plan.systems):
        for draw, transcripts in found.draws[condition, system, record.searches[condition][system.name]].items():
            write_transcripts(experiment.hypotheses(name, condition, system.name, draw), transcripts)
    write_table(failures := experiment.decoded(name) / "failures.txt", found.failures)
    if found.failures:
        log.warning("  %s: %d clips lack a stream; see %s", name, len(found.failures), failures)
    write_json(path, record.model_dump(mode="json"))
    return tried


def decode(stage: str, experiment: Experiment) -> None:
    if systems_of(experiment, stage):
        plan = Plan(experiment, stage)
        tried = _decode_set(plan, DEV, None)
        for name in experiment.test_sets:
            _decode_set(plan, name, tried)
