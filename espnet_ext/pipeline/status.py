"""A run as seen from outside: its board, its jobs' records and Slurm's queue."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.pipeline.board import Board
from espnet_ext.pipeline.locks import Busy, is_held, locked
from espnet_ext.pipeline.records import Records
from espnet_ext.pipeline.slurm_commands import ENDED, Listing, squeue, withdraw
from espnet_ext.pipeline.stages import LOCK
from espnet_ext.pipeline.tickets import Ticket, read_tickets

_HEADINGS = ("job", "stage", "state", "Slurm job", "time limit in", "progress")
_MOST_ROWS_OF_A_STATE = 20  # in one stage; a corpus has thousands of shards


def cancel_jobs(expdir: Path) -> None:
    """A live run would only submit the next ones."""
    try:
        with locked(expdir / LOCK, wait_s=1):
            withdraw(read_tickets(expdir))
    except Busy:
        process = f", as {board.process}" if (board := Board.read(expdir)) else ""
        raise UserError(f"The run is alive{process}. Press Ctrl-C there, or kill it and repeat this.") from None


def describe_run(expdir: Path) -> str:
    board, is_alive = Board.read(expdir), is_held(expdir / LOCK)
    if board is None:
        return "The run is starting." if is_alive else "No run is alive, and none has left its state."
    tickets = _read_tickets(expdir)
    listing = squeue(expdir) if any(ticket.slurm_request for ticket in tickets) else None
    if is_alive:
        lines = [f"The run is alive, as {board.process}. It has reached the stage {board.stage}."]
    else:
        ending = board.ending or "was killed"
        lines = [f"The run is gone ({board.process}). At the stage {board.stage}, it {ending.rstrip('.')}."]
        if tickets and (listing is None or listing.find_live(tickets)):
            cancel = f"avsr status {shlex.quote(str(expdir))} --cancel"
            lines.append(f"Its jobs go on, but no new ones start. Repeat its command to carry on, or: {cancel}")
    rows = list(_shortened(list(_rows(expdir, board, is_alive, tickets, listing))))
    return "\n".join([*lines, *(["", *_table([_HEADINGS, *rows])] if rows else [])])


def _read_tickets(expdir: Path) -> list[Ticket]:
    with suppress(UserError):  # a live run has just deleted one
        return read_tickets(expdir)
    return read_tickets(expdir)


def _rows(
    expdir: Path, board: Board, is_alive: bool, tickets: list[Ticket], listing: Listing | None
) -> Iterator[Sequence[str]]:
    stages = board.jobs | {name: ticket.stage for ticket in tickets for name in ticket.stamps}
    ticket_of = {name: ticket for ticket in tickets for name in ticket.stamps}
    for name, stage in stages.items():
        job, ticket = Records(expdir, name), ticket_of.get(name)
        entry = listing.find(ticket) if ticket and listing else None
        slurm_job, limit = (entry.id, entry.time_left if entry.state == "RUNNING" else "") if entry else ("", "")
        if name in board.waits:  # its records are still those of an earlier run
            awaited = board.waits[name] or "its turn"
            yield name, stage, f"waits for {awaited}" if is_alive else "not started", "", "", ""
        elif job.succeeded():
            yield name, stage, "done", "", "", ""
        else:
            if entry and entry.state not in ("RUNNING", *ENDED):
                state = entry.describe()
            elif is_held(job.lock):
                state = "running"
            elif entry and entry.state in ENDED:
                state = entry.describe()
            elif job.has_failed():
                state = "failed"
            elif ticket and ticket.slurm_request and listing is None:
                state = "unknown to this machine"
            else:
                state = (
                    "waits for its turn" if is_alive or entry or (ticket and not ticket.slurm_request) else "stopped"
                )
            progress = f"see {job.log}" if state == "failed" else job.read_progress() or ""
            yield name, stage, state, slurm_job, limit, progress


def _shortened(rows: list[Sequence[str]]) -> Iterator[Sequence[str]]:
    """Many jobs of a stage in one state share a row, as do finished shards."""
    counts, shown = Counter((stage, state) for _, stage, state, *_ in rows), set()
    for row in rows:
        name, stage, state, *_ = row
        is_finished_shard = state == "done" and not name.startswith("train/")
        if counts[stage, state] <= (1 if is_finished_shard else _MOST_ROWS_OF_A_STATE):
            yield row
        elif (stage, state) not in shown:
            shown.add((stage, state))
            yield f"{counts[stage, state]} jobs", stage, state, "", "", ""


def _table(rows: list[Sequence[str]]) -> list[str]:
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
