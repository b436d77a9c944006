"""Decoding system x search x condition x draw x clip, choosing the search on dev, and refusing stale transcripts."""

import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import batched, product
from pathlib import Path
from statistics import mean
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel

from espnet_ext.augment.distorted_set import Corruptions, DistortedSet
from espnet_ext.config import Settings, parse_settings
from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, write_json
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.pipeline.jobs import Job
from espnet_ext.scoring.errors import Score, pooled, score
from espnet_ext.scoring.transcripts import Transcript, write_transcripts
from espnet_ext.systems.shared.distorting import input_key, noise_part, read_manifests
from espnet_ext.systems.shared.experiment import BaseExperiment, made_by
from espnet_ext.systems.shared.shards import FORMAT_VERSION, Input, Order, Result, Shard
from espnet_ext.text.normalise import Unit
from espnet_ext.versions import check_version

log = logging.getLogger(__name__)

ROVER = "rover"  # the fusion, which is scored as a system
NO_LM = ".no_lm"  # after a system's name: its best search without the LM


class Batch(NamedTuple):
    """The clips of one job, under one draw of one condition."""

    set: str
    condition: str
    draw: int
    number: int  # of their group
    corruptions: Mapping[str, Corruptions]  # by clip
    noise_hash: str | None


class Trial(NamedTuple):
    key: str  # of all that decides a transcript, but for its input
    spec: dict[str, Any]  # for the task's inner loop


class Tried(BaseModel):
    """A search on dev, under one condition."""

    search: dict[str, Any]
    error_rate: float
    errors: tuple[int, int, int]  # substitutions, deletions, insertions


class Record(BaseModel):
    """What a set's transcripts came from."""

    format_version: int = FORMAT_VERSION
    digests: dict[str, str]  # by "<system> <condition>"
    searches: dict[str, dict[str, Any]]  # by the same: the one that was written
    tried: dict[str, list[Tried]]  # by the same, on dev
    cut: dict[str, list[str]]  # by the same: the clips whose transcripts were cut short, once for each draw
    facts: dict[str, Any]


class Evaluation[Run: BaseExperiment, Search: Settings](ABC):
    """A task gives its systems, their candidates for the search, what decides a transcript, and its inner loop."""

    DECODER: ClassVar[str]  # "module:function"; see shards.Order
    SHARD_CLIPS: ClassVar[int] = 256  # not tied to --nj, so that changing it changes nothing
    FOLDS: ClassVar[bool] = False
    stage = "decode"

    def __init__(self, experiment: Run) -> None:
        self.experiment = experiment
        self.manifests, self.record, self.score = cache(self._manifests), cache(self._record), cache(self._score)
        self._input_key = cache(input_key)

    @classmethod
    def stage_of[Value](cls, work: Callable[[Self], Value]) -> Callable[[Run], Value]:
        """A stage's function. Each stage looks afresh at what the earlier ones have left."""
        return lambda experiment: work(cls(experiment))

    @abstractmethod
    def systems(self, name: str) -> Sequence[str]:
        """Those that are decoded on this set."""

    @abstractmethod
    def candidates(self, system: str, condition: str) -> Sequence[Search]:
        """In the same order under every condition. The earlier wins a tie."""

    @abstractmethod
    def trials(self, system: str, search: Search, batch: Batch) -> Sequence[Trial]:
        """One for each clip."""

    @abstractmethod
    def job(self, system: str, batch: Batch) -> tuple[str, Path]:
        """The name of the job that decodes these, and its shard."""

    @abstractmethod
    def setup(self, system: str, batch: Batch) -> dict[str, Any]:
        """The inner loop's arguments in that job. They may not decide anything that a trial's key lacks."""

    def inputs(self, system: str, batch: Batch) -> Sequence[tuple[str, Input]]:
        """One for each clip, after its key. Conditions and draws that do the same to a clip share it."""
        return [(self._input_key(*each, batch.noise_hash), Input(*each)) for each in batch.corruptions.items()]

    def groups(self, name: str) -> Iterable[Sequence[str]]:
        return batched([each.id for each in self.experiment.utterances(name)], self.SHARD_CLIPS)

    def tuned_under(self, system: str, condition: str) -> Iterable[str]:
        """The conditions of dev whose mean error rate chooses the search."""
        return self.manifests(DEV)

    def spelt(self, system: str, name: str, clip: str, text: str) -> str:
        """A transcript as it is written."""
        return text

    def references(self, name: str) -> dict[str, str]:
        return self.experiment.references(name)

    @cached_property
    def unit(self) -> Unit:
        return self.experiment.recipe.unit

    def _manifests(self, name: str) -> dict[str, DistortedSet]:
        return read_manifests(self.experiment, name)  # type: ignore[arg-type]

    def folder(self, name: str) -> Path:
        return self.experiment.folder / "decode" / name

    def record_path(self, name: str) -> Path:
        return self.folder(name) / "record.json"

    def path(self, name: str, condition: str, system: str, draw: int) -> Path:
        return self.folder(name) / condition / f"{system}.{draw}.txt"

    def failures_path(self, name: str, system: str) -> Path:
        return self.folder(name) / "failures.txt"

    def scored_systems(self, name: str) -> Sequence[str]:
        """Also those of the task's other stages."""
        return self.systems(name)

    def is_usable(self, system: str) -> bool:
        """Not so a control, or one that is told what a user would not know."""
        return True

    def check(self, name: str) -> None:
        """Refuses transcripts that are missing or stale."""
        self.record(name)

    def chosen(self, system: str, condition: str, tried: Mapping[str, Sequence[Tried]] | None = None) -> Search:
        candidates = self.candidates(system, condition)
        if len(candidates) == 1:
            return candidates[0]
        tried = tried or self.record(DEV).tried
        by_search = zip(*(tried[f"{system} {each}"] for each in self.tuned_under(system, condition)), strict=True)
        rates = [mean(each.error_rate for each in own) for own in by_search]
        return candidates[rates.index(min(rates))]

    def decode(self) -> None:
        """Dev comes first, since it chooses the others' searches."""
        sets = self.experiment.held_out_sets
        for names in ([name for name in sets if name == DEV], [name for name in sets if name != DEV]):
            plans = [_Plan(self, name) for name in names]
            # Model by model, since a process keeps only the one that it loaded last.
            jobs = sorted(
                (job for plan in plans for job in plan.jobs()),
                key=lambda job: str(job.arguments["order"]["setup"].get("model")),
            )
            self.experiment.jobs.run(jobs, self.experiment.needs("decode"))
            for plan in plans:
                self.written(plan.name, plan.write())

    def written(self, name: str, record: Record) -> None:  # noqa: B027
        """Called after each set."""

    def _record(self, name: str) -> Record:
        """Provided that the transcripts are those that decoding would give today."""
        path, plan = self.record_path(name), _Plan(self, name)
        stored = read_json(path) if path.exists() else {"format_version": 1}
        if stored.get("format_version") == 1:  # it is made anew from the shards
            if not plan.is_complete():
                made_by(self.stage, path)
                log.info("  %s: decoding what an earlier release did by another method", name)
                self.experiment.jobs.run(list(plan.jobs()), self.experiment.needs("decode"))
            return _Plan(self, name).write()
        check_version(path, stored.get("format_version"), FORMAT_VERSION)
        record = parse_settings(Record, stored, path)
        if not (stale := [label for label, digest in plan.digests.items() if record.digests.get(label) != digest]):
            return record
        systems = name_some(dict.fromkeys(label.split()[0] for label in stale))
        raise UserError(
            f"The transcripts of {name} are not up to date for {systems}: a model, an input or a setting has changed. "
            "Give the options that they were made with, or run "
            f"--stage {self.stage}, which redoes only what that affects."
        )

    def hypotheses(self, name: str, condition: str, system: str) -> Iterator[dict[str, str]]:
        """Of each draw."""
        for draw in self.manifests(name)[condition].draws:
            path = made_by(self.stage, self.path(name, condition, system, draw))
            hypotheses = read_table(path)
            if changed := sorted(hypotheses.keys() ^ {each.id for each in self.experiment.utterances(name)}):
                raise UserError(f"{path} and the {name} set differ in {name_some(changed)}. Run --stage {self.stage}.")
            yield hypotheses

    def pooled_score(self, name: str, draws: Iterable[Mapping[str, str]]) -> Score:
        references = self.references(name)
        return pooled([score(references, each, self.unit, self.FOLDS) for each in draws])

    def _score(self, name: str, condition: str, system: str) -> Score:
        return self.pooled_score(name, self.hypotheses(name, condition, system))

    def best_on_dev(self, systems: Iterable[str]) -> str:
        """By the mean error rate over its conditions. The earlier wins a tie."""
        self.check(DEV)
        return min(
            systems, key=lambda system: mean(self.score(DEV, each, system).error_rate for each in self.manifests(DEV))
        )


class _Cell(NamedTuple):
    """One search of one system, on one batch."""

    batch: Batch
    shard: Path
    trials: Sequence[Trial]
    inputs: Sequence[tuple[str, Input]]


class _Plan:
    """All that is to be decoded of one set."""

    def __init__(self, evaluation: Evaluation, name: str) -> None:
        self.evaluation, self.name = evaluation, name
        self.is_tuned = name == DEV and bool(evaluation.references(DEV))
        self.cells: dict[tuple[str, str], list[tuple[Settings, list[_Cell]]]] = {}  # by system and condition
        self._jobs: dict[Path, tuple[str, str, Batch]] = {}  # by shard: its name, and one system and batch of it
        self._shard = cache(Shard.read)
        groups = list(evaluation.groups(name))
        for condition, manifest in evaluation.manifests(name).items():
            batches = [
                Batch(
                    name,
                    condition,
                    draw,
                    number,
                    {clip: corruptions.get(clip, ()) for clip in clips},
                    manifest.design.noise_hash,
                )
                for (draw, corruptions), (number, clips) in product(manifest.draws.items(), enumerate(groups, 1))
            ]
            for system in evaluation.systems(name):
                self._add(system, condition, batches)

    def _add(self, system: str, condition: str, batches: Sequence[Batch]) -> None:
        evaluation = self.evaluation
        searches = evaluation.candidates(system, condition) if self.is_tuned else [evaluation.chosen(system, condition)]
        self.cells[system, condition] = own = [(search, list[_Cell]()) for search in searches]
        for batch in batches:
            (job, shard), inputs = evaluation.job(system, batch), evaluation.inputs(system, batch)
            self._jobs.setdefault(shard, (job, system, batch))
            for search, cells in own:
                cells.append(_Cell(batch, shard, evaluation.trials(system, search, batch), inputs))

    @cached_property
    def digests(self) -> dict[str, str]:
        evaluation = self.evaluation
        choice = (
            fingerprint(evaluation.references(DEV), evaluation.unit, list(evaluation.manifests(DEV)))
            if self.is_tuned
            else None
        )
        return {
            f"{system} {condition}": fingerprint(
                choice if len(searches) > 1 else None,
                ["".join(trial.key for trial in cell.trials) for _, cells in searches for cell in cells],
                ["".join(key for key, _ in cell.inputs) for cell in searches[0][1]],
            )
            for (system, condition), searches in self.cells.items()
        }

    @cached_property
    def _orders(self) -> dict[Path, tuple[dict[str, Any], dict[str, Input], dict[str, list[str]]]]:
        """By shard: the trials, the inputs, and each trial's inputs."""
        orders: dict[Path, Any] = {shard: ({}, {}, defaultdict(dict)) for shard in self._jobs}
        for cell in (cell for searches in self.cells.values() for _, cells in searches for cell in cells):
            trials, inputs, wanted = orders[cell.shard]
            trials.update(cell.trials)
            inputs.update(cell.inputs)
            for trial, (key, _) in zip(cell.trials, cell.inputs, strict=True):
                wanted[trial.key][key] = None
        return {
            shard: (trials, inputs, {trial: list(keys) for trial, keys in wanted.items()})
            for shard, (trials, inputs, wanted) in orders.items()
        }

    def jobs(self) -> Iterator[Job]:
        evaluation, experiment = self.evaluation, self.evaluation.experiment
        noise = getattr(experiment.recipe, "noise", None)
        for shard, (name, system, batch) in self._jobs.items():
            trials, inputs, wanted = self._orders[shard]
            order = Order(
                decoder=evaluation.DECODER,
                setup=evaluation.setup(system, batch),
                crops=experiment.crops(self.name),
                noise=(noise, noise_part(self.name)) if noise else None,
                trials=trials,
                inputs=inputs,
                wanted=wanted,
            )
            arguments = {"order": order.model_dump(mode="json"), "shard": shard}
            yield Job(name, "espnet_ext.systems.shared.shards:shard_job", arguments, wanted, [shard])

    def is_complete(self) -> bool:
        return not any(self._shard(shard).lacking(wanted) for shard, (_, _, wanted) in self._orders.items())

    def _results(self, system: str, cells: Iterable[_Cell]) -> dict[int, dict[str, Result]]:
        """By draw, then by clip."""
        results: dict[int, dict[str, Result]] = defaultdict(dict)
        for batch, shard, trials, inputs in cells:
            stored, own = self._shard(shard).results, results[batch.draw]
            for clip, trial, (key, _) in zip(batch.corruptions, trials, inputs, strict=True):
                found = stored[trial.key][key]
                text = self.evaluation.spelt(system, self.name, clip, found.text)
                own[clip] = found if text == found.text else Result(text, cut=found.cut)
        return {draw: dict(sorted(own.items())) for draw, own in results.items()}

    def _tried(self, system: str, search: Settings, cells: Iterable[_Cell]) -> Tried:
        draws = ({clip: each.text for clip, each in own.items()} for own in self._results(system, cells).values())
        errors = self.evaluation.pooled_score(DEV, draws)
        return Tried(search=search.model_dump(mode="json"), error_rate=errors.error_rate, errors=errors.total[:3])

    def write(self) -> Record:
        """The transcripts of each system's chosen search. The record goes first and comes back last."""
        evaluation, name, record_path = self.evaluation, self.name, self.evaluation.record_path(self.name)
        record = Record(digests=self.digests, searches={}, tried={}, cut={}, facts={})
        for (system, condition), searches in self.cells.items() if self.is_tuned else ():
            record.tried[f"{system} {condition}"] = [self._tried(system, *each) for each in searches]
        record_path.unlink(missing_ok=True)
        self._remove_others()
        shards_of: dict[Path, dict[Path, Shard]] = defaultdict(dict)  # by the file of failures
        for (system, condition), searches in self.cells.items():
            label, search = f"{system} {condition}", evaluation.chosen(system, condition, record.tried)
            cells = next(cells for each, cells in searches if each == search)
            record.searches[label], record.cut[label] = search.model_dump(mode="json"), []
            for draw, results in self._results(system, cells).items():
                transcripts = {clip: Transcript(each.text, each.confidences) for clip, each in results.items()}
                write_transcripts(evaluation.path(name, condition, system, draw), transcripts)
                record.cut[label] += [clip for clip, each in results.items() if each.cut]
            shards_of[evaluation.failures_path(name, system)] |= {cell.shard: self._shard(cell.shard) for cell in cells}
        for path, shards in shards_of.items():
            record.facts |= {key: fact for shard in shards.values() for key, fact in shard.facts.items()}
            self._report(path, list(shards.values()))
        write_json(record_path, record.model_dump(mode="json"))
        return record

    def _remove_others(self) -> None:
        """Transcripts of other systems, conditions or draws might be of an earlier model. Their shards stay.

        The fusion has a record of its own, which says whether its transcripts are current.
        """
        evaluation, name = self.evaluation, self.name
        kept = {
            evaluation.path(name, condition, system, draw)
            for condition, manifest in evaluation.manifests(name).items()
            for system, draw in product([*evaluation.scored_systems(name), ROVER], manifest.draws)
        }
        for path in set(evaluation.folder(name).glob("*/*.*[0-9].txt")) - kept:
            for file in (path, path.with_name(f"{path.name}.conf")):
                file.unlink(missing_ok=True)

    def _report(self, path: Path, shards: Sequence[Shard]) -> None:
        write_table(path, failures := {clip: why for shard in shards for clip, why in shard.failures.items()})
        if factors := [shard.real_time_factor for shard in shards if shard.real_time_factor]:
            log.info(
                "  %s: real-time factor %.3f", path.parent.relative_to(self.evaluation.experiment.folder), mean(factors)
            )
        if failures:
            log.warning("  %s: %d clips lack a stream or could not be read; see %s", self.name, len(failures), path)
