"""Showing how far into a recording the work has come: a bar on a terminal, and else a line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from tqdm import tqdm

from espnet_ext.progress import Pace

log = logging.getLogger(__name__)

FIRST_LINE_S, BETWEEN_LINES_S = 3, 20


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def meter(task: str, total_s: float) -> Iterator[Callable[[float], None]]:
    """Yields the function to call with the seconds done."""
    pace, due = Pace(), time.monotonic() + FIRST_LINE_S
    on_terminal = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
    layout = "{desc} {percentage:3.0f} % |{bar}|"
    with tqdm(desc=task, total=max(total_s, 1), bar_format=layout, leave=False, disable=not on_terminal) as bar:

        def report(done_s: float) -> None:
            nonlocal due
            state = f"{task}, {clock(done_s)} of {clock(max(done_s, total_s))}{pace.time_left(done_s, total_s)}"
            if on_terminal:
                bar.set_description_str(state, refresh=False)
                bar.update(min(done_s, total_s) - bar.n)
            elif time.monotonic() >= due:
                log.info("%s", state)
                due = time.monotonic() + BETWEEN_LINES_S

        yield report
