"""Jobs as Slurm arrays. They go on when the run ends by anything but Ctrl-C, and the next run re-attaches."""

import logging
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.files import read_text, write_text
from espnet_ext.pipeline.batch import task_command
from espnet_ext.pipeline.cluster import MAX_GPUS, ClusterJobs, Task, await_files, blame_queue
from espnet_ext.pipeline.jobs import Kind, Needs
from espnet_ext.pipeline.nodes import NODES
from espnet_ext.pipeline.records import FILE_SYSTEM_FAULT
from espnet_ext.pipeline.slurm_commands import (
    ENDED,
    Answer,
    Entry,
    Verdict,
    job_name,
    sbatch,
    scancel,
    squeue,
)
from espnet_ext.pipeline.tickets import Ticket, read_tickets

log = logging.getLogger(__name__)

# squeue is asked often at first, and seldom once the jobs prove long: the controller serves everyone.
_FASTEST_POLL_S, _SLOWEST_POLL_S, _POLL_SHARE = 1, 30, 0.03
# In Slurm 22.05 and 23.02, srun does not inherit the job's --cpus-per-task. With --cpus-per-gpu there is none.
_SRUN = 'srun --kill-on-bad-exit ${SLURM_CPUS_PER_TASK:+--cpus-per-task="$SLURM_CPUS_PER_TASK"}'
_FORGOTTEN, _FILE_FAULT = "no longer known to Slurm", "FAILED, by a fault of the file system"
# How often a task that ends in each way is submitted again without getting any further.
_RETRIES = {"TIMEOUT": 1, "PREEMPTED": 10, "NODE_FAIL": 3, "BOOT_FAIL": 3, _FORGOTTEN: 1, _FILE_FAULT: 3}
_ADVICE = {"TIMEOUT": "--time", "OUT_OF_MEMORY": "--mem"}
_REFUSALS = 3  # before one is believed: a site's own filter may fail in words that we do not know
_NO_ROOM = (Verdict.OWN_LIMIT, Verdict.FULL)
_LONGEST_ARRAY = 1000
_NOTABLE_WAIT_S = 60


class SlurmJobs(ClusterJobs):
    IS_SLURM = True

    def __init__(self, expdir: Path, at_once: int, options: Mapping[Kind, list[str]], max_gpus: int = MAX_GPUS) -> None:
        super().__init__(expdir, at_once, max_gpus)
        self.options = options

    def _forget(self) -> None:
        super()._forget()
        self._unconfirmed: set[Task] = set()  # sbatch failed, which does not prove that they are not queued
        self._array_size = _LONGEST_ARRAY
        self._last_submission = time.monotonic()
        self._said: set[str] = set()

    def _say_once(self, news: str) -> None:
        if news not in self._said:
            self._said.add(news)
            log.warning("  %s", news)

    def _request(self, needs: Needs) -> list[str]:
        """The user's options come last, and so win."""
        gpus = [f"--gres=gpu:{needs.gpus}"] if needs.gpus else []
        return ["--export=ALL", f"--nodes={needs.nodes}", f"--ntasks={needs.nodes}", *gpus, *self.options[needs.kind]]

    def _refusal(self, needs: Needs, answer: Answer) -> str:
        return (
            f"Slurm refuses the {needs.kind} jobs: {answer.said} "
            f"The request was: sbatch {shlex.join(self._request(needs))}. "
            f"Change AVSR_SLURM or AVSR_SLURM_{needs.kind.upper()} in cmd.sh."
        )

    def _try(self, needs: Needs, size: int) -> Answer:
        return sbatch(
            [*self._request(needs), f"--job-name={job_name(self.expdir)}", f"--array=1-{size}", "--test-only"]
        )

    def check(self, needs: Needs) -> None:
        """One task is enough, since a longer array is sent in as many parts as Slurm's limits ask for."""
        answer = self._try(needs, 1)
        if answer.verdict is Verdict.OWN_LIMIT and (listing := squeue(self.expdir)) and not listing.users_live_jobs:
            answer = self._try(needs, 1)  # if there is no room in an empty queue, there never will be
            is_final = answer.verdict is Verdict.OWN_LIMIT
        else:
            is_final = answer.verdict in (Verdict.REFUSED, Verdict.TOO_LONG)
        if is_final:
            raise UserError(self._refusal(needs, answer))
        if answer.verdict is Verdict.NO_ANSWER:
            log.warning("Slurm did not answer, so the request for %s jobs is unchecked: %s", needs.kind, answer.said)

    def _pause(self) -> None:
        quiet_s = time.monotonic() - self._last_submission
        time.sleep(min(_SLOWEST_POLL_S, max(_FASTEST_POLL_S, _POLL_SHARE * quiet_s)))

    def _adopt(self, wanted: Sequence[Ticket], needs: Needs, stage: str) -> list[Ticket]:
        """One that has not started is left out if its options have changed: they may be why it has not."""
        while (listing := squeue(self.expdir)) is None:
            self._pause()
        adopted = []
        for ticket in wanted:
            if (entry := listing.find(ticket)) is None or entry.state in ENDED:
                continue
            if entry.state != "PENDING" or ticket.slurm_request == self._request(needs):
                adopted.append(replace(ticket, stage=stage))
                adopted[-1].write()
                self._sent[Task(ticket.jobs, needs, stage)] = adopted[-1]
                log.info("  re-attached to Slurm job %s, %s", entry.id, entry.describe())
        return adopted

    def _leave(self) -> None:
        tickets = read_tickets(self.expdir)
        if tickets and ((listing := squeue(self.expdir)) is None or listing.find_live(tickets)):
            log.warning(
                "The run's Slurm jobs go on, and the same command re-attaches. To cancel them: avsr status %s --cancel",
                shlex.quote(str(self.expdir)),
            )

    def _submit(self, tasks: list[Task]) -> str:
        needs = tasks[0].needs
        while tasks:
            array = tasks[: self._array_size]
            # In a full queue, sbatch itself would sleep and retry for minutes.
            answer = self._try(needs, len(array))
            if answer.verdict not in _NO_ROOM:
                answer = self._send(array)
            if answer.verdict is Verdict.ACCEPTED:
                tasks, self._array_size = tasks[len(array) :], min(_LONGEST_ARRAY, 2 * self._array_size)
            elif answer.verdict in (*_NO_ROOM, Verdict.TOO_LONG) and len(array) > 1:
                self._array_size = len(array) // 2
            elif answer.verdict in _NO_ROOM:
                self._say_once(f"waiting for room in the queue: {answer.said}")
                return "room in the queue"
            else:
                self._fail(array, answer)
                return "an answer from Slurm"
        return ""

    def _send(self, array: list[Task]) -> Answer:
        needs = array[0].needs
        ticket = self._issue_tickets(array, self._request(needs))
        for task in array:
            task.reached = _position(task)
        start = f"export {NODES}={needs.nodes}\nexec {_SRUN}" if needs.nodes > 1 else "exec"
        script = f'#!/bin/sh\n{start} {shlex.join(task_command(ticket))} "$SLURM_ARRAY_TASK_ID"\n'
        pattern = str(self.queue_log(array[0], "\0")).replace("%", "%%").replace("\0", "%a")
        own = [f"--job-name={job_name(self.expdir, ticket.batch)}", f"--array=1-{len(array)}", f"--output={pattern}"]
        answer = sbatch([*ticket.slurm_request, *own, "--open-mode=append"], script)
        if answer.verdict is Verdict.ACCEPTED:
            log.info("  submitted as Slurm job %s_[1-%d]", answer.said, len(array))
            self._last_submission = time.monotonic()
            for task in array:
                task.refusals = 0
        elif answer.verdict in (Verdict.NO_ANSWER, Verdict.REFUSED):
            self._unconfirmed.update(array)
        else:
            for task in reversed(array):
                self._close(task, again=True)
        return answer

    def _fail(self, array: list[Task], answer: Answer) -> None:
        """A refusal that lasts fails these jobs alone."""
        log.warning("  sbatch failed: %s", answer.said)
        for task in array:
            task.refusals += answer.verdict is not Verdict.NO_ANSWER
            if task.refusals >= _REFUSALS:
                for job in task.unfinished():
                    write_text(job.error, self._refusal(task.needs, answer))
                self._unconfirmed.discard(task)
                self._close(task) if task in self._sent else self._unsent.remove(task)

    def _observe(self) -> None:
        self._pause()
        if (listing := squeue(self.expdir)) is None:
            return
        for task, ticket in reversed(list(self._sent.items())):
            entry = listing.find(ticket)
            if task in self._unconfirmed:
                self._unconfirmed.remove(task)
                if entry is None:  # should it turn up later, it has no ticket
                    self._close(task, again=True)
                    continue
                log.info("  Slurm job %s was accepted all the same", entry.id)
            if entry and entry.state not in ENDED:
                self._explain_wait(entry)
                continue
            if again := self._goes_on(task, state := self._ending(task, entry.state if entry else None)):
                log.info("  %s: %s; it goes on in a new Slurm job", entry.id if entry else task.jobs[0].name, state)
            self._close(task, again)
        scancel(listing.strays([*self._sent.values(), *self._inherited.tickets]))

    def _explain_wait(self, entry: Entry) -> None:
        news = f"Slurm job {entry.id.partition('_')[0]} is {entry.describe()}"
        if entry.is_held:
            self._say_once(f"{news}; see 'scontrol release'")
        elif entry.state == "PENDING" and time.monotonic() - self._last_submission > _NOTABLE_WAIT_S:
            self._say_once(news)

    def _ending(self, task: Task, listed: str | None) -> str:
        if listed is None:  # a task that is cancelled before it starts may leave no record
            return _FORGOTTEN if self.queue_log(task).exists() else "CANCELLED"
        if listed == "FAILED" and task.needs.nodes > 1:  # one node alone has tried again by itself
            faults = [read_text(job.fault) for job in task.jobs if job.fault.exists()]
            return _FILE_FAULT if FILE_SYSTEM_FAULT in faults else listed
        return listed

    def _goes_on(self, task: Task, state: str) -> bool:
        """Whether a task that has left the queue is submitted again. If not, its unfinished jobs get the reason."""
        if state == "COMPLETED":
            await_files(task.jobs)
        if not (unfinished := task.unfinished()):
            return False
        task.stalls = task.stalls + 1 if _position(task) == task.reached else 0
        if task.stalls <= _RETRIES.get(state, -1):
            for job in unfinished:
                job.fault.unlink(missing_ok=True)
            return True
        kind = task.needs.kind.upper()
        advice = f". Raise {_ADVICE[state]} in AVSR_SLURM_{kind}, in cmd.sh" if state in _ADVICE else ""
        for job in unfinished:
            if state != "FAILED" or not job.fault.exists():
                blame_queue(job, f"ended as {state}{advice}", self.queue_log(task))
        return False


def _position(task: Task) -> tuple[str, ...]:
    """Each unfinished job. A training resumes, so it has the first word of its progress: the count of epochs done."""
    resumes = task.needs.kind in ("lm", "train")
    return tuple(f"{job.name} {(job.read_progress() or '0').split()[0] if resumes else 0}" for job in task.unfinished())
