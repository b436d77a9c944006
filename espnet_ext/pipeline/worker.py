"""Runs jobs: ``python -m espnet_ext.pipeline.worker EXPDIR NAME``, or without NAME those named on standard input.

One process takes job after job, since importing ESPnet takes longer than decoding a small shard.
"""

import argparse
import contextlib
import gc
import json
import logging
import os
import pkgutil
import re
import shlex
import signal
import sys
import threading
import time
import traceback
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_text
from espnet_ext.pipeline.faults import is_transient, retried, tells_of_transient
from espnet_ext.pipeline.locks import Busy, locked
from espnet_ext.pipeline.nodes import this_node
from espnet_ext.pipeline.records import Records
from espnet_ext.progress import start_reporting

# A copy of the job from an earlier run may take a minute to notice that it is no longer wanted.
_LOCK_WAIT_S = 600
_LOG_BYTES_SEARCHED = 20_000
# With several GPUs each rank is a process, whose error ends its traceback in the log. torch tells only its status.
_RANKS_MISTAKE = re.compile(rf"^(?:\[rank\d+\]: )?{re.escape(UserError.__module__)}\.\w+Error: (.+)", re.MULTILINE)


def run_job(job: Records) -> int:
    """The exit status. ``EX_TEMPFAIL`` asks for another try, in a new process."""
    leads = this_node().rank == 0
    start_reporting(job.progress)
    command = [sys.executable, "-m", __spec__.name, str(job.expdir), job.name]
    logging.info("On %s. To repeat this job alone: %s", os.uname().nodename, shlex.join(command))
    try:
        with locked(job.lock, _LOCK_WAIT_S) if leads else contextlib.nullcontext():
            _carry_out(job, leads)
    except Busy:
        mistake = f"Another process is still running this job, and holds {job.lock}. End it, and run this again."
    except Exception as error:
        if is_transient(error) or tells_of_transient(str(error) if isinstance(error, UserError) else _story(job)):
            logging.exception("The file system failed")
            return os.EX_TEMPFAIL
        if isinstance(error, UserError | OSError):
            mistake = str(error)
        elif "terminated with exit code" in str(error) and (told := _RANKS_MISTAKE.findall(_story(job))):
            mistake = told[-1]  # a data loader's comes after a line that only introduces it
        else:
            raise
    else:
        return 0
    logging.error("%s", mistake)
    if leads:
        write_text(job.error, mistake)
    return 1


def _carry_out(job: Records, leads: bool) -> None:
    order, started = read_json(job.order), time.monotonic()
    if leads:  # what an earlier copy left
        for path in (job.error, job.fault, *([] if job.succeeded() else [job.done])):
            path.unlink(missing_ok=True)
    pkgutil.resolve_name(order["function"])(**order["arguments"])
    logging.info("Done in %.0f s", time.monotonic() - started)
    if leads:
        write_text(job.done, order["stamp"])


def _story(job: Records) -> str:
    """The error that is being handled, and the end of this try's log, which is all that a dead rank leaves."""
    logged = b""
    with contextlib.suppress(OSError), job.log.open("rb") as log:
        log.seek(max(0, job.log.stat().st_size - _LOG_BYTES_SEARCHED))
        logged = log.read().rpartition(b"To repeat this job alone")[2]
    return traceback.format_exc() + logged.decode(errors="replace")


def _listen(requests: SimpleQueue[bytes], pipe: int) -> None:
    """The starter holds the pipe's other end, so this ends however the starter dies."""
    with os.fdopen(pipe, "rb", buffering=0) as lines:
        for line in lines:
            requests.put(line)
    os.killpg(0, signal.SIGKILL)  # the starter gave this process, and so its data loaders and ranks, their own group


def _prepare_for(job: Records, threads: int) -> None:
    sys.stdout.flush()
    with job.log.open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    os.environ["OMP_NUM_THREADS"] = str(threads)
    if torch := sys.modules.get("torch"):  # it read that variable when an earlier job imported it
        torch.set_num_threads(threads)
    gc.collect()  # the last job's networks


def serve(expdir: Path) -> int:
    """Returns the status of the first job that fails."""
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, os.dup(0)), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or a command in wav.scp could swallow a request
    while True:
        name, threads = json.loads(requests.get())
        retried(partial(_prepare_for, Records(expdir, name), threads))
        if status := run_job(Records(expdir, name)):
            return status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("expdir", type=Path)
    parser.add_argument("name", nargs="?")
    args = parser.parse_args()
    level = logging.ERROR if this_node().rank else logging.INFO
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(message)s")
    return run_job(Records(args.expdir, args.name)) if args.name else serve(args.expdir)


if __name__ == "__main__":
    sys.exit(main())
