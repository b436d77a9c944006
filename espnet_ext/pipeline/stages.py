"""Numbered stages: choosing them on the command line, and running them in a locked folder."""

import argparse
import logging
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from espnet_ext.errors import UserError, name_some
from espnet_ext.pipeline.jobs import Jobs
from espnet_ext.pipeline.locks import Busy, locked

log = logging.getLogger(__name__)

LOCK = ".lock"
_LOCK_WAIT_S = 1  # avsr status takes it for a moment, to see whether it is free


class NotMade(UserError):
    """A stage has not been run, or what it made is gone."""


@dataclass(frozen=True)
class Stage[Run]:
    number: int
    name: str
    summary: str
    run: Callable[[Run], None]
    # For a run that leaves the stage out: names what it has made from other inputs or settings than this run has.
    outdated: Callable[[Run], Iterable[str]] = lambda _: ()
    # Whether it may begin while earlier stages' jobs run: it needs none of their work, or its steps name what they do.
    overlaps: bool = False


def describe(stages: Sequence[Stage]) -> str:
    return "\n".join(f"  {stage.number:2} {stage.name:8} {stage.summary}" for stage in stages)


def add_stage_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stage", help="the first stage to run, by number or name")
    parser.add_argument("--stop_stage", help="the last stage to run")
    parser.add_argument("--skip_stages", nargs="+", default=[], metavar="STAGE", help="stages to leave out")


def split_list(words: Sequence[str]) -> list[str]:
    """ESPnet quotes a list as one word; commas and separate words work too."""
    return re.findall(r"[^\s,]+", " ".join(words))


def choose[Run](stages: Sequence[Stage[Run]], args: argparse.Namespace) -> list[Stage[Run]]:
    def number(word: str) -> int:
        for stage in stages:
            if word.lower() in (stage.name, str(stage.number)):
                return stage.number
        raise UserError(f"There is no stage {word}. The stages are:\n{describe(stages)}")

    first = number(args.stage or stages[0].name)
    # ESPnet's users write --stop_stage 10000 for "to the end".
    past_end = not args.stop_stage or (args.stop_stage.isdecimal() and int(args.stop_stage) > stages[-1].number)
    last = stages[-1].number if past_end else number(args.stop_stage)
    if first > last:
        raise UserError(f"--stage {args.stage} comes after --stop_stage {args.stop_stage}.")
    skipped = set(map(number, split_list(args.skip_stages)))
    return [stage for stage in stages if first <= stage.number <= last and stage.number not in skipped]


def command_for(stage: Stage, command: Sequence[str]) -> str:
    """The run's command line, changed to run this stage alone."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    add_stage_options(parser)
    others = parser.parse_known_args(command[1:])[1]
    return shlex.join([command[0], *others, "--stage", str(stage.number), "--stop_stage", str(stage.number)])


@contextmanager
def holding(expdir: Path) -> Iterator[None]:
    """A killed run never blocks the next."""
    with ExitStack() as held:
        try:
            held.enter_context(locked(expdir / LOCK, _LOCK_WAIT_S))
        except Busy:
            raise UserError(f"Another run is using {expdir}. Wait for it to end, or choose another --expdir.") from None
        yield


def run_stage[Run](stage: Stage[Run], run: Run, jobs: Jobs, command: Sequence[str]) -> None:
    if not stage.overlaps:
        jobs.wait()
    log.info("Stage %d (%s). To repeat it alone: %s", stage.number, stage.name, command_for(stage, command))
    started = time.monotonic()
    jobs.begin_stage(stage.name)
    stage.run(run)
    jobs.end_stage()
    if not jobs.is_busy:
        log.info("  stage %d took %.0f s", stage.number, time.monotonic() - started)


def leave_out[Run](stage: Stage[Run], run: Run) -> None:
    """Later stages must not build on stale work. Work that is missing is for the stage that needs it to report."""
    with suppress(NotMade):
        if names := list(stage.outdated(run)):
            raise UserError(
                f"Stage {stage.number} ({stage.name}) made {name_some(names)} from other inputs or settings than this "
                f"run has. Give the options that it was run with, or run --stage {stage.name}, which redoes only "
                "what has changed."
            )
