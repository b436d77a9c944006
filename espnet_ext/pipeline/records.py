"""The files through which a run and its jobs speak. They need only a shared file system."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.files import read_json, read_text
from espnet_ext.pipeline.faults import retried

FILE_SYSTEM_FAULT = "met a fault of the file system each time it was tried"
_LOG_LINES_SHOWN = 25


def tail(log: Path) -> str:
    with log.open(encoding="utf-8", errors="replace") as lines:
        return "".join(deque(lines, _LOG_LINES_SHOWN)).rstrip()


@dataclass(frozen=True)
class Records:
    expdir: Path
    name: str

    def _file(self, kind: str) -> Path:
        return self.expdir / ".jobs" / f"{self.name}.{kind}"

    @property
    def order(self) -> Path:
        """The function, its arguments, and the stamp that ``done`` gets."""
        return self._file("json")

    @property
    def done(self) -> Path:
        return self._file("done")

    @property
    def files(self) -> Path:
        """The size and time of each recording that the job reads, as last seen."""
        return self._file("files")

    @property
    def error(self) -> Path:
        """The message of a mistake that is the user's to mend."""
        return self._file("error")

    @property
    def fault(self) -> Path:
        """How the job's process ended, if not well, as seen from outside it."""
        return self._file("fault")

    @property
    def progress(self) -> Path:
        return self._file("progress")

    @property
    def lock(self) -> Path:
        return self._file("lock")

    @property
    def log(self) -> Path:
        return self.expdir / "log" / f"{self.name}.log"

    def stamp(self) -> str:
        return retried(lambda: read_json(self.order)["stamp"])

    def succeeded(self) -> bool:
        """A copy with other settings, from an earlier run, may finish just as it is withdrawn. That does not count."""
        stamp = retried(lambda: read_text(self.done) if self.done.exists() else None)
        return stamp is not None and stamp == self.stamp()

    def has_failed(self) -> bool:
        return self.error.exists() or self.fault.exists()

    def read_progress(self) -> str | None:
        """None if there is none yet, or if another node replaced the file just as it was read."""
        try:
            return read_text(self.progress)
        except UserError:
            return None

    def explain_failure(self) -> str:
        if self.error.exists():
            return f"{self.name}: {read_text(self.error)}"
        cause = read_text(self.fault) if self.fault.exists() else "failed"
        ending = f" {self.log} ends:\n{tail(self.log)}" if self.log.exists() else ""
        return f"{self.name} {cause}. The same command carries on from here.{ending}"
