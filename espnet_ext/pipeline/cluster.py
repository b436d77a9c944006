"""What the cluster back ends share: dealing jobs out to tasks, and following them through their records."""

import time
from collections.abc import Iterable
from pathlib import Path

from espnet_ext.files import write_text
from espnet_ext.pipeline.jobs import Jobs, Needs
from espnet_ext.pipeline.records import Records, tail

# A network file system can take this long to show a file that another node has written.
FILE_DELAY_S = 60


class ClusterJobs(Jobs):
    def deal(self, jobs: list[Records], needs: Needs) -> list[list[Records]]:
        """The jobs of each task. Every system trains in a task of its own."""
        tasks = len(jobs) if needs.kind == "train" else min(self.at_once, len(jobs))
        return [jobs[task::tasks] for task in range(tasks)]

    def queue_log(self, batch: Path, needs: Needs, task: str) -> Path:
        """Where the queue's own messages about a task go."""
        folder = self.expdir / "log" / "queue"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{needs.kind}.{batch.stem[:8]}.{task}.log"


def await_files(jobs: Iterable[Records]) -> None:
    """For the jobs of a task that ended well."""
    deadline = time.monotonic() + FILE_DELAY_S
    for job in jobs:
        while not job.done.exists() and time.monotonic() < deadline:
            time.sleep(1)


def blame_queue(job: Records, cause: str, queue_log: Path) -> None:
    said = f" The queue's log is {queue_log}:\n{tail(queue_log)}\n" if queue_log.exists() else " "
    write_text(job.fault, f"{cause}.{said}It did not finish")
