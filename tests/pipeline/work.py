"""Jobs for the tests of the back ends."""

import errno
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

from filelock import FileLock

from espnet_ext.errors import UserError
from espnet_ext.pipeline.jobs import Job
from espnet_ext.pipeline.nodes import this_node
from espnet_ext.pipeline.stages import holding
from espnet_ext.progress import report_progress


def job(function, folder, name, depends_on=1, **arguments):
    return Job(name, f"{__name__}:{function.__name__}", {"path": folder / name, **arguments}, depends_on)


def append(path, dies_once=False):
    """Leaves a letter for each time it runs."""
    with Path(path).open("a") as file:
        file.write("x")
    print("the last words of", Path(path).name, flush=True)
    if dies_once and Path(path).read_text() == "x":
        os.kill(os.getpid(), signal.SIGKILL)


def fail(path, mistake):
    print("the last words of", Path(path).name, flush=True)
    raise UserError("Mend it.") if mistake else ZeroDivisionError


def fail_in_a_rank(path, mistake):
    error = "espnet_ext.errors.UserError('Lower it.')" if mistake else "ValueError"
    status = subprocess.run([sys.executable, "-c", f"import espnet_ext.errors; raise {error}"]).returncode
    raise RuntimeError(f"process 1 terminated with exit code {status}")


def meet_stale_handles(path, times, told="as a mistake"):
    if this_node().rank:
        return
    append(path)
    if len(Path(path).read_text()) <= times:
        error = OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        if told == "in a rank's log":
            print(error, flush=True)
            raise RuntimeError("process 1 terminated with exit code 1")
        try:
            raise error
        except OSError:
            raise UserError("Cannot read it.") from None


def await_gate(path):
    """Ends when a file with its name and ``.go`` appears."""
    with FileLock(f"{path}.lock"):
        report_progress(3, 75, "epochs")
        append(path)
        wait_until(Path(f"{path}.go").exists)


def describe(path):
    Path(path).write_text(f"{os.getpid()} {os.environ.get('SLURM_ARRAY_TASK_ID')}")


def hold(path, runs=99, advances=False):
    """Holds a lock until it is stopped, in each of its first runs."""
    with FileLock(f"{path}.lock"):
        run = len(Path(path).read_text()) + 1 if Path(path).exists() else 1
        report_progress(run if advances else 0, 99, "epochs")
        Path(path).write_text("x" * run)
        if run <= runs:
            time.sleep(600)


def drive(order):
    jobs, planned, needs = pickle.loads(bytes.fromhex(order))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with holding(jobs.expdir), jobs:
        jobs.begin_stage(needs.kind)
        jobs.run(planned, needs)


def driver(jobs, planned, needs):
    """A run in a process of its own."""
    code = f"import sys, {__name__} as work; work.drive(sys.argv[1])"
    return subprocess.Popen([sys.executable, "-c", code, pickle.dumps((jobs, planned, needs)).hex()])


def wait_until(condition, process=None):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline and (process is None or process.poll() is None)
        time.sleep(0.02)


def has_let_go(path):
    with FileLock(f"{path}.lock", timeout=90) as lock:
        return lock.is_locked
