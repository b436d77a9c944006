"""A ticket for each task that was handed to a cluster. Tickets outlast the run, so that the next one can re-attach.

A task stops when its ticket is deleted. That is how work is withdrawn from a queue that we cannot command.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from espnet_ext.files import read_json, write_json
from espnet_ext.pipeline.records import Records


def tickets_of(expdir: Path) -> Path:
    return expdir / ".jobs" / ".tickets"


@dataclass(frozen=True)
class Ticket:
    expdir: Path
    batch: str  # the array
    task: int  # from 1, as Kaldi counts
    stage: str
    stamps: dict[str, str]  # of its jobs, by name, in the order in which they run
    gpus: int  # on each node
    nodes: int
    slurm_request: list[str]  # empty for a launcher

    @staticmethod
    def locate(expdir: Path, batch: str, task: int) -> Path:
        return tickets_of(expdir) / f"{batch}.{task}.json"

    @classmethod
    def read(cls, expdir: Path, path: Path) -> Self:
        return cls(expdir, **read_json(path))

    @property
    def path(self) -> Path:
        return self.locate(self.expdir, self.batch, self.task)

    @property
    def jobs(self) -> list[Records]:
        return [Records(self.expdir, name) for name in self.stamps]

    def write(self) -> None:
        write_json(self.path, {key: value for key, value in asdict(self).items() if key != "expdir"})

    def to_do(self) -> list[Records]:
        """A task goes past a job that has failed. With its only job, it is in the queue because it will try again."""
        return [job for job in self.jobs if not job.succeeded() and (len(self.stamps) == 1 or not job.has_failed())]


def read_tickets(expdir: Path) -> list[Ticket]:
    folder = tickets_of(expdir)
    paths = folder.iterdir() if folder.exists() else []  # glob would take a stale handle for an empty folder
    return [Ticket.read(expdir, path) for path in sorted(paths) if not path.name.startswith(".")]
