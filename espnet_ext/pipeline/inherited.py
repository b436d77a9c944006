"""The tasks that an earlier run left on a cluster. Each goes on until this run takes it over or makes it stale."""

import json
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_text
from espnet_ext.pipeline.slurm_commands import squeue, withdraw
from espnet_ext.pipeline.tickets import Ticket


@dataclass
class Inherited:
    tickets: list[Ticket] = field(default_factory=list)

    def doing(self, stamps: Mapping[str, str], gpus: int, nodes: int) -> list[Ticket]:
        """Those that have nothing else left to do than some of these jobs. Their tickets then name only these."""
        left = (
            replace(ticket, stamps={job.name: ticket.stamps[job.name] for job in ticket.to_do()})
            for ticket in self._with_any(stamps)
            if (ticket.gpus, ticket.nodes) == (gpus, nodes)
        )
        return [ticket for ticket in left if ticket.stamps and ticket.stamps.items() <= stamps.items()]

    def refuse_taking_from_slurm(self, names: Collection[str]) -> None:
        """A rerun that forgets --backend must not cost days in the queue, and go on to train on the login node."""
        tickets = [ticket for ticket in self._with_any(names) if ticket.slurm_request and ticket.to_do()]
        if tickets and (listing := squeue(tickets[0].expdir)) and (live := listing.find_live(tickets)):
            raise UserError(
                f"An earlier run left this work to Slurm job {name_some(entry.id for entry in live)}. Re-attach with "
                f"--backend slurm, or cancel it first: avsr status {shlex.quote(str(tickets[0].expdir))} --cancel"
            )

    def hand_over(self, adopted: Iterable[Ticket], names: Collection[str]) -> None:
        """Any other task for these jobs is withdrawn."""
        self._drop(adopted)
        self._withdraw(self._with_any(names))

    def withdraw_readers(self, outputs: Iterable[Path]) -> None:
        """A job must not go on while a file or folder that it was given is made anew, as crops may be."""
        quoted = {json.dumps(str(path), ensure_ascii=False) for output in outputs for path in (output, output.parent)}
        if quoted:
            orders = ((ticket, "".join(read_text(job.order) for job in ticket.to_do())) for ticket in self.tickets)
            self._withdraw([ticket for ticket, text in orders if any(path in text for path in quoted)])

    def withdraw_stage(self, stage: str) -> None:
        self._withdraw([ticket for ticket in self.tickets if ticket.stage == stage])

    def _with_any(self, names: Collection[str]) -> list[Ticket]:
        return [ticket for ticket in self.tickets if any(name in names for name in ticket.stamps)]

    def _drop(self, tickets: Iterable[Ticket]) -> None:
        paths = {ticket.path for ticket in tickets}
        self.tickets = [ticket for ticket in self.tickets if ticket.path not in paths]

    def _withdraw(self, tickets: list[Ticket]) -> None:
        self._drop(tickets)
        withdraw(tickets)
