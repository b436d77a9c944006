"""What a run is doing, kept in a file for ``avsr status``. How far each job has come is in the job's own records."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from espnet_ext.files import read_json, write_json


def _file(expdir: Path) -> Path:
    return expdir / ".jobs" / ".board.json"


@dataclass
class Board:
    process: str = field(default_factory=lambda: f"process {os.getpid()} on {os.uname().nodename}")
    stage: str = ""
    ending: str = ""  # empty while it runs, and if it was killed
    jobs: dict[str, str] = field(default_factory=dict)  # the stage of each
    waits: dict[str, str] = field(default_factory=dict)  # what a job waits for, if not for the cluster's queue

    @classmethod
    def read(cls, expdir: Path) -> Self | None:
        return cls(**read_json(_file(expdir))) if _file(expdir).exists() else None

    def write(self, expdir: Path) -> None:
        with suppress(OSError):  # a report is not worth the run
            write_json(_file(expdir), asdict(self))
