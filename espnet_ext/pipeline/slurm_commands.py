"""Speaking to Slurm. It needs sbatch, squeue and scancel, but not sacct, which some sites lack."""

import logging
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from espnet_ext.errors import name_some
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.pipeline.tickets import Ticket

log = logging.getLogger(__name__)

ENDED = {"COMPLETED", "FAILED", "CANCELLED", "OUT_OF_MEMORY", "DEADLINE", "TIMEOUT", "PREEMPTED"}
ENDED |= {"NODE_FAIL", "BOOT_FAIL"}
_PATIENCE_S = 300


class Verdict(Enum):
    ACCEPTED = auto()
    OWN_LIMIT = auto()  # on the user's submitted jobs
    FULL = auto()  # a limit that is shared with others
    TOO_LONG = auto()  # the array
    NO_ANSWER = auto()  # it may have been accepted all the same
    REFUSED = auto()


_SIGNS = {
    Verdict.OWN_LIMIT: r"MaxSubmitJob(PerUser)?Limit",
    Verdict.FULL: r"(Max|Grp)SubmitJob|Resource temporarily unavailable|Unable to create job record",
    Verdict.TOO_LONG: r"Invalid job array specification",
    Verdict.NO_ANSWER: r"timed out|Unable to contact|Zero Bytes|standby mode|Communication|Connection|try again",
}


class Answer(NamedTuple):
    verdict: Verdict
    said: str  # the job's number, or Slurm's complaint


class Entry(NamedTuple):
    """A line of squeue."""

    id: str
    state: str
    time_left: str  # until its limit
    reason: str

    def describe(self) -> str:
        if self.state != "PENDING" and "HOLD" not in self.state:
            return self.state.lower()
        word = "held" if re.search("held|hold", f"{self.state} {self.reason}", re.I) else "pending"
        return word if self.reason == "None" else f"{word} ({self.reason})"


class Listing(NamedTuple):
    """An experiment's tasks by batch and number. The number is 0 for tasks that are listed together."""

    entries: dict[tuple[str, int], Entry]
    users_live_jobs: int  # with those of other experiments

    def find(self, ticket: Ticket) -> Entry | None:
        """Tasks that were cancelled before they started are listed together, as 12_[3-8] or just 12."""
        return self.entries.get((ticket.batch, ticket.task)) or self.entries.get((ticket.batch, 0))

    def find_live(self, tickets: Iterable[Ticket]) -> list[Entry]:
        return [entry for ticket in tickets if (entry := self.find(ticket)) and entry.state not in ENDED]

    def strays(self, tickets: Iterable[Ticket]) -> list[Entry]:
        """Live tasks that are none of these."""
        known = set(self.find_live(tickets))
        return [entry for entry in self.entries.values() if entry.state not in ENDED and entry not in known]


def _call(*words: str, script: str = "") -> subprocess.CompletedProcess[str]:
    # A user's SQUEUE_PARTITION, for one, would hide jobs.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(
            words, input=script, capture_output=True, errors="replace", env=environment, timeout=_PATIENCE_S
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 1, "", f"{words[0]} timed out")
    except OSError as error:
        return subprocess.CompletedProcess(words, 1, "", str(error))


def job_name(expdir: Path, batch: str = "") -> str:
    """By its name an array is found though sbatch never told its number."""
    return f"avsr-{fingerprint(expdir.resolve())[:8]}{batch and '-'}{batch}"


def sbatch(options: Sequence[str], script: str = "#!/bin/sh\n") -> Answer:
    done = _call("sbatch", *options, "--parsable", script=script)
    if not done.returncode:
        return Answer(Verdict.ACCEPTED, "".join(done.stdout.split()[-1:]).partition(";")[0])
    said = " ".join(done.stderr.split())
    return Answer(next((verdict for verdict, sign in _SIGNS.items() if re.search(sign, said)), Verdict.REFUSED), said)


def squeue(expdir: Path) -> Listing | None:
    """None while the controller does not answer. Slurm remembers ended jobs for some minutes."""
    # --all includes hidden partitions.
    done = _call("squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%L|%r|%j")
    if done.returncode:
        log.warning("  squeue failed: %s", done.stderr.strip())
        return None
    rows = [row for line in done.stdout.splitlines() if len(row := line.split("|", 4)) == 5]
    entries, prefix = {}, job_name(expdir)
    for *fields, name in rows:
        if name.startswith(prefix):
            task = (entry := Entry(*fields)).id.partition("_")[2]
            entries[name.removeprefix(prefix).lstrip("-"), int(task) if task.isdecimal() else 0] = entry
    return Listing(entries, sum(state not in ENDED for _, state, *_ in rows))


def scancel(entries: Sequence[Entry]) -> bool:
    if not entries:
        return True
    if (done := _call("scancel", *(entry.id for entry in entries))).returncode:
        log.warning("  scancel failed: %s", done.stderr.strip())
    else:
        log.info("  cancelled Slurm job %s", name_some(entry.id for entry in entries))
    return not done.returncode


def withdraw(tickets: Sequence[Ticket]) -> None:
    """Stop these tasks, whichever back end they were sent to."""
    for ticket in tickets:
        ticket.path.unlink(missing_ok=True)
    if on_slurm := [ticket for ticket in tickets if ticket.slurm_request]:
        listing = squeue(on_slurm[0].expdir)
        if listing is None or not scancel(listing.find_live(on_slurm)):
            log.warning("  the withdrawn Slurm jobs will end by themselves, a pending one as soon as it starts")
