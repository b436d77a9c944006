"""Jobs through a site's own Kaldi-style launcher: ``queue.pl [options] JOB=1:N LOG COMMAND``.

Only the launcher's process knows when they end, so no later run could re-attach: they are withdrawn with this one.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from espnet_ext.pipeline.batch import task_command
from espnet_ext.pipeline.cluster import MAX_GPUS, ClusterJobs, Task, await_files, blame_queue
from espnet_ext.pipeline.jobs import Kind

_POLL_S = 0.5


class LauncherJobs(ClusterJobs):
    def __init__(
        self, expdir: Path, at_once: int, launchers: Mapping[Kind, list[str]], max_gpus: int = MAX_GPUS
    ) -> None:
        super().__init__(expdir, at_once, max_gpus)
        self.launchers = launchers
        self._arrays: dict[subprocess.Popen[bytes], list[Task]] = {}

    def _leave(self) -> None:
        for process in list(self._arrays):
            self._end(process)

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        for task in self._arrays.pop(process):
            self._close(task)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()

    def _submit(self, tasks: list[Task]) -> str:
        needs = tasks[0].needs
        launcher = [*self.launchers[needs.kind], *(["--gpu", str(needs.gpus)] if needs.gpus else [])]
        # A launcher tells only of a whole array's end, and one system's GPUs must not wait for another's.
        for array in [[task] for task in tasks] if needs.kind == "train" else [tasks]:
            command = task_command(self._issue_tickets(array))
            words = [*launcher, f"JOB=1:{len(array)}", str(self.queue_log(array[0], "JOB")), *command, "JOB"]
            self._arrays[subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=2, process_group=0)] = array
        return ""

    def _observe(self) -> None:
        time.sleep(_POLL_S)
        for process in [each for each in self._arrays if each.poll() is not None]:
            tasks = self._arrays[process]
            if process.returncode == 0:
                await_files(job for task in tasks for job in task.jobs)
            for task in tasks:
                cause = f"was lost: {self.launchers[task.needs.kind][0]} ended with status {process.returncode}"
                for job in task.unfinished():
                    if not job.fault.exists():
                        blame_queue(job, cause, self.queue_log(task))
            self._end(process)
