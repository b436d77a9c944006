"""Jobs: work that runs in a process of its own, with its own log, and only when its inputs have changed."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, read_text, remove, write_json
from espnet_ext.pipeline.board import Board
from espnet_ext.pipeline.faults import retried
from espnet_ext.pipeline.fingerprint import Sighting, fingerprint, size_and_time
from espnet_ext.pipeline.inherited import Inherited
from espnet_ext.pipeline.records import Records
from espnet_ext.pipeline.slurm_commands import withdraw
from espnet_ext.pipeline.tickets import Ticket, read_tickets
from espnet_ext.progress import Pace

log = logging.getLogger(__name__)

Kind = Literal["crop", "lm", "train", "decode"]
_PROGRESS_S = 60
_PROGRESS_LINES = 10


@dataclass(frozen=True)
class Job:
    name: str  # also the path of its log and its records, such as "crop/train.3"
    function: str  # "module:function"
    arguments: dict[str, Any]  # JSON values, and paths, which arrive as strings
    depends_on: Any  # all that decides the result; anything that JSON can hold
    outputs: Sequence[Path] = field(default_factory=tuple)
    files: Mapping[str, Sighting] = field(default_factory=dict)  # see Jobs.on_files

    @property
    def unreachable(self) -> set[str]:
        return {file for file, sighting in self.files.items() if sighting is None}


@dataclass(frozen=True)
class Needs:
    """What each job of a stage asks of a cluster."""

    kind: Kind
    gpus: int = 0  # on each node
    nodes: int = 1

    @property
    def all_gpus(self) -> int:
        return self.gpus * self.nodes


@dataclass(frozen=True)
class Step:
    """A job that is planned only when those it comes after are done, since it depends on what they make."""

    name: str  # the job's
    plan: Callable[[], Job]
    needs: Needs
    after: Sequence[str] = ()  # a name that this run has not started counts as done
    then: Callable[[], None] = lambda: None  # called once the job is done, or found to be


@dataclass
class _Tally:
    """Of jobs that began together."""

    total: int
    level: int
    ended: int = 0
    pace: Pace = field(default_factory=Pace)


class _Planned(NamedTuple):
    step: Step
    stage: str


class Jobs(ABC):
    """Decides which jobs run and when, and reports on them. A subclass decides where they run.

    Use it in a ``with`` block. Entering finds what an earlier run left on a cluster; Ctrl-C cancels everything.
    """

    OVERLAPS: ClassVar[bool] = False  # whether jobs can begin while others run
    IS_SLURM: ClassVar[bool] = False

    def __init__(self, expdir: Path, at_once: int) -> None:
        self.expdir = expdir
        self.at_once = at_once
        self._board = Board()
        self._inherited = Inherited()
        self._forget()

    def _forget(self) -> None:
        self._unfinished: dict[Records, _Tally] = {}
        self._failed: list[Records] = []
        self._planned: list[_Planned] = []
        self._started: dict[str, Step] = {}
        self._queue_waits: dict[str, str] = {}

    def __enter__(self) -> Self:
        self._board = Board()
        remove(self.expdir / ".jobs" / ".batches")  # an earlier release's tasks, which have no tickets, stop at this
        self._inherited = Inherited(read_tickets(self.expdir))
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        try:
            if isinstance(error, KeyboardInterrupt):
                retried(lambda: withdraw(read_tickets(self.expdir)))
            self._leave()
        finally:
            self._forget()
            self._board.ending = _ending(error)
            self._show()

    def records(self, job: Job) -> Records:
        return Records(self.expdir, job.name)

    def begin_stage(self, name: str) -> None:
        self._board.stage = name
        self._show()

    def end_stage(self) -> None:
        """What an earlier run started in this stage, and this one has not asked for, is no longer wanted."""
        self._inherited.withdraw_stage(self._board.stage)

    def check(self, needs: Needs) -> None:  # noqa: B027
        """Refuse now a request that would be refused days into the run."""

    def is_done(self, job: Job) -> bool:
        stamp = self.records(job).done
        return (
            stamp.exists()
            and read_text(stamp) == fingerprint(job.depends_on)
            and all(output.exists() for output in job.outputs)
        )

    def on_files(self, files: Iterable[object], plan: Callable[[Mapping[str, Sighting]], Job]) -> Job:
        """The job that ``plan`` makes of these files' sizes and times. Unreachable is not changed.

        So a job that is done but for files that cannot be reached, as on an unmounted disk, stays done.
        """
        now = {file: size_and_time(Path(file)) for file in dict.fromkeys(map(str, files))}
        job = replace(plan(now), files=now)
        if job.unreachable and not self.is_done(job) and (record := self.records(job).files).exists():
            seen = read_json(record)
            as_seen = {file: sighting or seen.get(file) for file, sighting in now.items()}
            if self.is_done(earlier := replace(plan(as_seen), files=as_seen)):
                return earlier
        return job

    def outdated(self, jobs: Iterable[Job]) -> list[str]:
        """The names of those whose outputs are there, but come from other inputs or settings."""
        return [
            job.name
            for job in jobs
            if any(output.exists() for output in job.outputs)
            and not self.is_done(job)
            and (self.records(job).files.exists() or not job.unreachable)  # else there is nothing to compare
        ]

    def _remember_files(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            if job.files:
                write_json(self.records(job).files, job.files)

    def run(self, jobs: Sequence[Job], needs: Needs, level: int = logging.INFO) -> None:
        """Run those that are not done. If any fails, the others' work is kept, and the first failure is raised.

        ``level`` is that of the line logged for each job that succeeds.
        """
        self._launch(jobs, needs, self._board.stage, level)
        self.wait()

    def start(self, steps: Iterable[Step]) -> None:
        """On a cluster this returns at once, so that later stages can add theirs before ``wait``."""
        self._planned += [_Planned(step, self._board.stage) for step in steps]
        self._board.jobs |= {step.name: stage for step, stage in self._planned}
        self._release()
        if not self.OVERLAPS:
            self.wait()

    @property
    def is_busy(self) -> bool:
        return bool(self._unfinished)

    def wait(self) -> None:
        """For all that was started. A failure holds back only the steps that come after it, and is then raised."""
        last_report = time.monotonic()
        while (ended := self._poll()) is not None:
            for job in ended:
                self._note_end(job)
            self._release()
            if time.monotonic() - last_report > _PROGRESS_S:
                last_report = time.monotonic()
                lines = (f"{job.name}: {progress}" for job in self._unfinished if (progress := job.read_progress()))
                for line in islice(lines, _PROGRESS_LINES):
                    log.info("  %s", line)
        failed = self._failed
        self._forget()
        if failed:
            others = f"\nThese failed too: {name_some(job.name for job in failed[1:])}." if failed[1:] else ""
            raise UserError(failed[0].explain_failure() + others)

    def _release(self) -> None:
        """Launch the steps whose turn has come."""
        while self._planned and (self.OVERLAPS or not (self._unfinished or self._failed)):
            if not (ready := [each for each in self._planned if not self._awaited(each.step)]):
                break
            needs, stage = ready[0].step.needs, ready[0].stage
            steps = {step.name: step for step, own_stage in ready if (step.needs, own_stage) == (needs, stage)}
            self._planned = [each for each in self._planned if each.step.name not in steps]
            self._launch([step.plan() for step in steps.values()], needs, stage, logging.INFO)
            for name, step in steps.items():
                if Records(self.expdir, name) in self._unfinished:
                    self._started[name] = step
                else:
                    step.then()
        self._show_waits(self._queue_waits)

    def _awaited(self, step: Step) -> list[str]:
        open_names = {job.name for job in (*self._unfinished, *self._failed)}
        return [name for name in step.after if name in open_names or any(name == s.name for s, _ in self._planned)]

    def _launch(self, jobs: Sequence[Job], needs: Needs, stage: str, level: int) -> None:
        adopted = self._take_over(jobs, needs, stage)
        fresh = [job for job in jobs if job.name not in adopted and not self.is_done(job)]
        self._inherited.withdraw_readers(output for job in fresh for output in job.outputs)
        ordered = [self._order(job) for job in fresh]
        self._remember_files(jobs)
        self._board.jobs |= {job.name: stage for job in jobs}
        self._show()
        if (count := len(ordered) + len(adopted)) < len(jobs):
            log.info("  %d of %d jobs are up to date", len(jobs) - count, len(jobs))
        tally = _Tally(count, level)
        tally.pace.time_left(0, count)
        self._unfinished |= dict.fromkeys([*(Records(self.expdir, name) for name in adopted), *ordered], tally)
        if ordered:
            self._begin(ordered, needs, stage)

    def _take_over(self, jobs: Sequence[Job], needs: Needs, stage: str) -> list[str]:
        """Of an earlier run's tasks for these jobs, keep those that do just what is wanted. Returns their jobs."""
        if not self._inherited.tickets:
            return []
        stamps = {job.name: fingerprint(job.depends_on) for job in jobs}
        if not self.IS_SLURM:
            self._inherited.refuse_taking_from_slurm(stamps)
        wanted = self._inherited.doing(stamps, needs.gpus, needs.nodes)
        adopted = self._adopt(wanted, needs, stage) if wanted else []
        self._inherited.hand_over(adopted, stamps)
        return [name for ticket in adopted for name in ticket.stamps]

    def _order(self, job: Job) -> Records:
        records = self.records(job)
        for path in (records.done, records.error, records.fault, records.progress):
            path.unlink(missing_ok=True)
        arguments = {key: str(value) if isinstance(value, Path) else value for key, value in job.arguments.items()}
        stamp = fingerprint(job.depends_on)
        write_json(records.order, {"function": job.function, "arguments": arguments, "stamp": stamp})
        records.log.parent.mkdir(parents=True, exist_ok=True)
        return records

    def _note_end(self, job: Records) -> None:
        tally = self._unfinished.pop(job)
        tally.ended += 1
        if job.succeeded():
            left = tally.pace.time_left(tally.ended, tally.total)
            log.log(tally.level, "  [%d/%d] %s%s", tally.ended, tally.total, job.name, left)
            if step := self._started.pop(job.name, None):
                step.then()
        else:
            self._failed.append(job)
            log.info("  %s failed; see %s", job.name, job.log)

    def _show_waits(self, queue_waits: dict[str, str]) -> None:
        self._queue_waits = queue_waits
        waits = {step.name: ", ".join(self._awaited(step)) for step, _ in self._planned} | queue_waits
        if waits != self._board.waits:
            self._board.waits = waits
            self._show()

    def _show(self) -> None:
        if self._board.stage:  # jobs outside any stage are not the run's
            self._board.write(self.expdir)

    def _adopt(self, wanted: Sequence[Ticket], needs: Needs, stage: str) -> list[Ticket]:
        """Follow, as if they were this run's, those of these tasks that are still in the queue."""
        return []

    @abstractmethod
    def _begin(self, jobs: list[Records], needs: Needs, stage: str) -> None: ...

    @abstractmethod
    def _poll(self) -> list[Records] | None:
        """After a pause, the jobs that have ended since; None once nothing runs."""

    @abstractmethod
    def _leave(self) -> None:
        """Stop what cannot go on without this process."""


def _ending(error: BaseException | None) -> str:
    if error is None:
        return "finished"
    if isinstance(error, KeyboardInterrupt):
        return "was cancelled"
    return "was stopped by a signal" if isinstance(error, SystemExit) else f"failed: {error}".splitlines()[0]
