"""One task of a cluster's array: ``python -m espnet_ext.pipeline.batch EXPDIR BATCH TASK``.

Each task runs its jobs in turn, so that a 300-hour corpus needs dozens of places in the queue, not thousands.
"""

import os
import sys
import time
from pathlib import Path

from espnet_ext.pipeline.faults import retried
from espnet_ext.pipeline.local import Worker, usable_cores
from espnet_ext.pipeline.tickets import Ticket

_POLL_S = 0.25


def task_command(ticket: Ticket) -> list[str]:
    """The task's number goes after it."""
    return [sys.executable, "-P", "-m", __spec__.name, str(ticket.expdir), ticket.batch]


def _is_wanted(ticket: Path) -> bool:
    try:
        return ticket.exists()
    except OSError:  # no answer is not a withdrawal
        return True


def run_task(expdir: Path, batch: str, task: int) -> bool:
    """A failed job does not stop the next. Those that are done are passed over, since a queue may restart a task."""
    path, succeeded = Ticket.locate(expdir, batch, task), True
    if not _is_wanted(path):
        return True
    ticket = retried(lambda: Ticket.read(expdir, path))
    # Without a grant, the node's other cores are other people's.
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("NSLOTS") or os.environ.get("NCPUS") or "1"
    threads = min(usable_cores(), int(granted)) // max(1, ticket.gpus)  # each GPU has a process
    worker = Worker(expdir)
    for job in ticket.jobs:
        if job.succeeded() or not _is_wanted(path):
            continue
        print(f"Running {job.name}; its log is {job.log}", flush=True)
        worker = worker if worker.is_alive() else Worker(expdir)
        worker.start(job, threads)
        while (outcome := worker.outcome()) is None and _is_wanted(path):
            time.sleep(_POLL_S)
        if outcome is None:
            break
        succeeded &= outcome
    worker.stop()
    return succeeded


if __name__ == "__main__":
    sys.exit(not run_task(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
