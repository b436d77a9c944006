"""What the benchmarks share: running each side in a fresh process on the same cores, and printing the outcome.

Needs Linux, for its processor affinity and /proc.
"""

import argparse
import json
import multiprocessing
import os
import platform
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from espnet_ext.allocator import KEEP_FREED_MEMORY
from espnet_ext.errors import UserError
from espnet_ext.pipeline.local import usable_cores

THREADS = min(2, usable_cores())
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
_SAMPLE_S = 0.5

Work = Callable[..., tuple[float, Any]]


class Measured(NamedTuple):
    seconds: float
    peak_mb: float
    result: Any


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=THREADS, help="cores for each side (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the table")
    return parser


def _megabytes(file: str, field: str) -> float:
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(file).read_text(), re.MULTILINE)
    return int(found[1]) / 1024 if found else 0


def _descendants(pid: int) -> list[int]:
    children = [int(each) for file in Path(f"/proc/{pid}/task").glob("*/children") for each in file.read_text().split()]
    return [each for child in children for each in (child, *_descendants(child))]


def _family_mb(pid: int) -> float:
    """Counts a page that processes share once. A process alone is not sampled: the kernel knows its exact peak."""
    with suppress(OSError):  # one of them has just ended
        if others := _descendants(pid):
            return sum(_megabytes(f"/proc/{each}/smaps_rollup", "Pss") for each in (pid, *others))
    return 0


def _run(function: Work, args: tuple[Any, ...]) -> Measured:
    multiprocessing.set_start_method(None, force=True)  # its own children start as they would in any program
    os.dup2(2, 1)  # standard output is for the outcome
    seconds, result = function(*args)
    return Measured(seconds, _megabytes("/proc/self/status", "VmHWM"), result)


def measure(function: Work, *args: Any, threads: int = THREADS) -> Measured:
    """``function`` stands at the top of a module, times its own work and returns ``(seconds, result)``.

    It and all that it starts are held to ``threads`` cores, and get the allocator settings of the recipes' jobs.
    """
    cores = os.sched_getaffinity(0)
    with (
        patch.dict(os.environ, KEEP_FREED_MEMORY | dict.fromkeys(_THREAD_VARIABLES, str(threads))),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        pid = pool.submit(os.getpid).result()
        for thread in Path(f"/proc/{pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), sorted(cores)[:threads])
        running, family_mb = pool.submit(_run, function, args), 0.0
        while wait([running], _SAMPLE_S).not_done:
            family_mb = max(family_mb, _family_mb(pid))
        measured = running.result()
    return measured._replace(peak_mb=max(measured.peak_mb, family_mb))


def hardware(threads: int) -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{min(threads, usable_cores())} cores of {found[1] if found else platform.machine()}"


def in_pairs(ours: Measured, peer: Measured) -> dict[str, Any]:
    """Two results that are mappings with the same keys, as fields for ``report``."""
    return {f"{side}_{key}": each.result[key] for key in ours.result for side, each in (("ours", ours), ("peer", peer))}


def report(args: argparse.Namespace, ours: Measured, peer: Measured, **extra: Any) -> None:
    """``args`` come from ``make_parser``. The extra fields are JSON values, and may replace ``hardware``."""
    outcome = {
        "speedup": peer.seconds / ours.seconds,
        "ours_s": ours.seconds,
        "peer_s": peer.seconds,
        "ours_peak_mb": round(ours.peak_mb),
        "peer_peak_mb": round(peer.peak_mb),
        "hardware": hardware(args.threads),
    } | extra
    if args.json:
        print(json.dumps(outcome))
        return
    width = max(map(len, outcome))
    for name, value in outcome.items():
        print(f"{name:<{width}}  {value:.4g}" if isinstance(value, float) else f"{name:<{width}}  {value}")


def run(main: Callable[[], None]) -> None:
    """A user's mistake ends a benchmark with its message."""
    try:
        main()
    except UserError as error:
        raise SystemExit(str(error)) from None
