"""Jobs: work that runs in a process of its own, with its own log, and only when its inputs have changed."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self

from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, read_text, remove, write_json
from espnet_ext.pipeline.fingerprint import Sighting, fingerprint, size_and_time
from espnet_ext.pipeline.records import Records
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


class Jobs(ABC):
    """Decides which jobs run and reports on them. A subclass decides where they run.

    Use it in a ``with`` block: leaving that stops whatever still runs.
    """

    def __init__(self, expdir: Path, at_once: int) -> None:
        self.expdir = expdir
        self.at_once = at_once

    def __enter__(self) -> Self:
        self.withdraw()
        return self

    def __exit__(self, *_: object) -> None:
        self.withdraw()

    def records(self, job: Job) -> Records:
        return Records(self.expdir, job.name)

    @property
    def batches(self) -> Path:
        """Work that was handed to a cluster goes on only while its file is in this folder."""
        return self.expdir / ".jobs" / ".batches"

    def withdraw(self) -> None:
        """Stop all that this run, or an earlier one that died, has handed to a cluster."""
        remove(self.batches)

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
        waiting = [self._order(job) for job in jobs if not self.is_done(job)]
        self._remember_files(jobs)
        if len(waiting) < len(jobs):
            log.info("  %d of %d jobs are up to date", len(jobs) - len(waiting), len(jobs))
        if not waiting:
            return
        failed: list[Records] = []
        unfinished, pace, last_report = dict.fromkeys(waiting), Pace(), time.monotonic()
        pace.time_left(0, len(waiting))
        with closing(self._carry_out(waiting, needs)) as polls:
            for ended in polls:
                for job in ended:
                    del unfinished[job]
                    count = len(waiting) - len(unfinished)
                    if job.done.exists():
                        left = pace.time_left(count, len(waiting))
                        log.log(level, "  [%d/%d] %s%s", count, len(waiting), job.name, left)
                    else:
                        failed.append(job)
                        log.info("  %s failed; see %s", job.name, job.log)
                if time.monotonic() - last_report > _PROGRESS_S:
                    last_report = time.monotonic()
                    lines = (f"{job.name}: {progress}" for job in unfinished if (progress := job.read_progress()))
                    for line in islice(lines, _PROGRESS_LINES):
                        log.info("  %s", line)
        if failed:
            others = f"\nThese failed too: {name_some(job.name for job in failed[1:])}." if failed[1:] else ""
            raise UserError(failed[0].explain_failure() + others)

    def _order(self, job: Job) -> Records:
        records = self.records(job)
        for path in (records.done, records.error, records.fault, records.progress):
            path.unlink(missing_ok=True)
        arguments = {key: str(value) if isinstance(value, Path) else value for key, value in job.arguments.items()}
        stamp = fingerprint(job.depends_on)
        write_json(records.order, {"function": job.function, "arguments": arguments, "stamp": stamp})
        records.log.parent.mkdir(parents=True, exist_ok=True)
        return records

    @abstractmethod
    def _carry_out(self, jobs: list[Records], needs: Needs) -> Generator[list[Records], None, None]:
        """Yields, every so often, the jobs that have ended since."""
