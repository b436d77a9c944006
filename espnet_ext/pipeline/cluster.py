"""What the cluster back ends share: dealing jobs out to tasks, the cap on GPUs, and following jobs by their records."""

import time
import uuid
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_ext.files import write_text
from espnet_ext.pipeline.jobs import Jobs, Needs
from espnet_ext.pipeline.records import Records, tail
from espnet_ext.pipeline.tickets import Ticket

# A network file system can take this long to show a file that another node has written.
FILE_DELAY_S = 60
MAX_GPUS = 16  # two nodes of eight, or a GPU for each system of an ensemble and its LM


@dataclass(eq=False)
class Task:
    jobs: list[Records]
    needs: Needs
    stage: str
    reached: tuple[str, ...] = ()  # how far it had come when it was last submitted
    stalls: int = 0
    refusals: int = 0

    def unfinished(self) -> list[Records]:
        return [job for job in self.jobs if not (job.succeeded() or job.error.exists())]


class ClusterJobs(Jobs):
    OVERLAPS = True

    def __init__(self, expdir: Path, at_once: int, max_gpus: int = MAX_GPUS) -> None:
        """A job that needs more than ``max_gpus`` runs alone."""
        super().__init__(expdir, at_once)
        self.max_gpus = max_gpus

    def _forget(self) -> None:
        super()._forget()
        self._unsent: list[Task] = []
        self._sent: dict[Task, Ticket] = {}

    def _begin(self, jobs: list[Records], needs: Needs, stage: str) -> None:
        """Every system trains in a task of its own."""
        most = min(self.at_once, max(1, self.max_gpus // needs.all_gpus)) if needs.gpus else self.at_once
        tasks = len(jobs) if needs.kind == "train" else min(most, len(jobs))
        self._unsent += [Task(jobs[task::tasks], needs, stage) for task in range(tasks)]

    def _poll(self) -> list[Records] | None:
        if not (self._unsent or self._sent):
            return None
        self._dispatch()
        self._observe()
        still_open = {job for task in (*self._unsent, *self._sent) for job in task.jobs}
        return [job for job in self._unfinished if job not in still_open or job.succeeded()]

    def _dispatch(self) -> None:
        """Queued tasks count as using their GPUs. The largest go first, so that the LM keeps no system waiting."""
        in_use = sum(task.needs.all_gpus for task in self._sent)
        arrays: dict[tuple[Needs, str], list[Task]] = {}
        waits: dict[Task, str] = {}
        for task in sorted(self._unsent, key=lambda task: -task.needs.all_gpus):
            if task.needs.gpus and in_use and in_use + task.needs.all_gpus > self.max_gpus:
                waits[task] = f"GPUs (--max_gpus {self.max_gpus})"
            else:
                in_use += task.needs.all_gpus
                arrays.setdefault((task.needs, task.stage), []).append(task)
        for tasks in arrays.values():
            waits |= dict.fromkeys(tasks, self._submit(tasks))
        self._show_waits({job.name: waits[task] for task in self._unsent for job in task.jobs})

    def _issue_tickets(self, tasks: Sequence[Task], slurm_request: Sequence[str] = ()) -> Ticket:
        """For a new array of these tasks, which then count as sent. Returns the first."""
        batch, needs = uuid.uuid4().hex[:8], tasks[0].needs
        for number, task in enumerate(tasks, 1):
            stamps = {job.name: job.stamp() for job in task.unfinished()}
            ticket = Ticket(self.expdir, batch, number, task.stage, stamps, needs.gpus, needs.nodes, [*slurm_request])
            ticket.write()
            self._unsent.remove(task)
            self._sent[task] = ticket
        return self._sent[tasks[0]]

    def _close(self, task: Task, again: bool = False) -> None:
        self._sent.pop(task).path.unlink(missing_ok=True)
        if again:
            self._unsent.insert(0, task)

    def queue_log(self, task: Task, number: str = "") -> Path:
        """Where the queue's own messages about a task go. ``number`` stands in for the task's."""
        folder, ticket = self.expdir / "log" / "queue", self._sent[task]
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{task.needs.kind}.{ticket.batch}.{number or ticket.task}.log"

    @abstractmethod
    def _submit(self, tasks: list[Task]) -> str:
        """Send as many as the queue takes. Returns what the others wait for."""

    @abstractmethod
    def _observe(self) -> None:
        """Let some time pass, and close the tasks that have ended."""


def await_files(jobs: Iterable[Records]) -> None:
    """For the jobs of a task that ended well."""
    deadline = time.monotonic() + FILE_DELAY_S
    for job in jobs:
        while not job.succeeded() and time.monotonic() < deadline:
            time.sleep(1)


def blame_queue(job: Records, cause: str, queue_log: Path) -> None:
    said = f" The queue's log is {queue_log}:\n{tail(queue_log)}\n" if queue_log.exists() else " "
    write_text(job.fault, f"{cause}.{said}It did not finish")
