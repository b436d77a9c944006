"""Jobs on this machine. They end when the process that started them does, even if it is killed."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Generator
from pathlib import Path

from espnet_ext.allocator import KEEP_FREED_MEMORY
from espnet_ext.files import write_text
from espnet_ext.pipeline import faults
from espnet_ext.pipeline.jobs import Jobs, Needs
from espnet_ext.pipeline.nodes import this_node
from espnet_ext.pipeline.records import FILE_SYSTEM_FAULT, Records

_POLL_S = 0.05


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Worker:
    """A process that runs one job at a time, until one fails. OMP_NUM_THREADS, if set, caps its threads."""

    job: Records

    def __init__(self, expdir: Path) -> None:
        self._expdir = expdir
        self._spawn()

    def _spawn(self) -> None:
        self._process = subprocess.Popen(
            # -P: a file in the user's current folder must not shadow a module.
            [sys.executable, "-P", "-m", "espnet_ext.pipeline.worker", self._expdir],
            stdin=subprocess.PIPE,
            bufsize=0,
            env={**KEEP_FREED_MEMORY, **os.environ},
            start_new_session=True,
        )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def start(self, job: Records, threads: int) -> None:
        if (cap := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
            threads = min(threads, int(cap))
        self.job, self._request = job, json.dumps([job.name, max(1, threads)]).encode() + b"\n"
        # The nodes of one job can only start again together, in a new Slurm job.
        self._pauses_s = list(faults.PAUSES_S) if this_node().total == 1 else []
        self._ask()

    def _ask(self) -> None:
        assert self._process.stdin
        self._process.stdin.write(self._request)

    def outcome(self) -> bool | None:
        """Whether its job succeeded; None while it runs. After a fault of the file system it runs again."""
        status = self._process.poll()
        if self.job.succeeded():
            return True
        if status is None:
            return None
        self.stop()
        if status == os.EX_TEMPFAIL and self._pauses_s:
            time.sleep(self._pauses_s.pop(0))
            self._spawn()
            self._ask()
            return None
        if status == os.EX_TEMPFAIL:
            write_text(self.job.fault, FILE_SYSTEM_FAULT)
        elif this_node().rank == 0 and not self.job.fault.exists():  # another node's is the cause of this one's
            write_text(self.job.fault, f"was killed by signal {-status} (out of memory?)" if status < 0 else "failed")
        return False

    def stop(self) -> None:
        assert self._process.stdin
        if not self._process.stdin.closed:
            self._process.stdin.close()
            self._process.wait()
            # If it died, its ranks may live, and would write beside those of the next try.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)


class LocalJobs(Jobs):
    """After a failure, running jobs finish but no new one starts."""

    def __init__(self, expdir: Path, at_once: int) -> None:
        super().__init__(expdir, at_once)
        self._workers: list[Worker] = []  # the oldest first, which have the most imported
        self._polls: Generator[list[Records], None, None] | None = None

    def _keep_workers(self, count: int) -> None:
        alive = [worker for worker in self._workers if worker.is_alive()][:count]
        for worker in self._workers:
            if worker not in alive:
                worker.stop()
        self._workers = alive

    def _leave(self) -> None:
        if self._polls:
            self._polls.close()
        self._keep_workers(0)

    def _begin(self, jobs: list[Records], needs: Needs, stage: str) -> None:
        if self._polls:
            self._polls.close()
        self._polls = self._carry_out(jobs, needs)

    def _poll(self) -> list[Records] | None:
        return next(self._polls, None) if self._polls else None

    def _carry_out(self, jobs: list[Records], needs: Needs) -> Generator[list[Records], None, None]:
        at_once = 1 if needs.gpus else min(self.at_once, len(jobs))  # a job with GPUs takes them all
        self._keep_workers(at_once)
        self._workers += [Worker(self.expdir) for _ in range(at_once - len(self._workers))]
        waiting, idle = deque(jobs), deque(self._workers)
        running: list[Worker] = []
        try:
            while running or waiting:
                while waiting and idle:
                    running.append(idle.popleft())
                    running[-1].start(waiting.popleft(), usable_cores() // at_once)
                time.sleep(_POLL_S)
                ended = {worker: outcome for worker in running if (outcome := worker.outcome()) is not None}
                running = [worker for worker in running if worker not in ended]
                idle.extend(ended)
                if not all(ended.values()):
                    waiting.clear()
                yield [worker.job for worker in ended]
        finally:
            if running or needs.gpus:  # an idle process would hold on to its GPU memory
                self._keep_workers(0)
