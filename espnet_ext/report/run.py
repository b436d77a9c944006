"""An experiment folder, read without its recipe. results.json says which systems and sets count."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.config import parse_settings
from espnet_ext.datadir.set_names import DEV, is_for_training
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, read_text
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.scoring.errors import Counts
from espnet_ext.systems.shared.evaluation import NO_LM, ROVER
from espnet_ext.systems.shared.experiment import FORMAT_VERSION
from espnet_ext.text.normalise import Unit
from espnet_ext.versions import check_version

log = logging.getLogger(__name__)

_CONTROLS = (NO_LM, "_oracle", "+wrong")  # how the names end of systems that nobody would deploy
Task = Literal["vsr", "avsr", "whisper", "hmm"]


class Result(BaseModel, allow_inf_nan=False):
    """A row of results.json."""

    system: str
    set: str
    condition: str
    unit: Unit
    error_rate: float
    substitutions: int = Field(alias="sub")
    deletions: int = Field(alias="del")
    insertions: int = Field(alias="ins")
    ref_len: int
    ci_low: float
    ci_high: float
    draws: PositiveInt = 1
    seed: int = 0
    noise_hash: str | None = None
    term_error_rate: float | None = None

    @property
    def counts(self) -> Counts:
        return Counts(self.substitutions, self.deletions, self.insertions, self.ref_len)

    @property
    def distortion(self) -> tuple[int, int, str | None]:
        """What decides the damage to each clip, besides the condition."""
        return self.draws, self.seed, self.noise_hash


class _Marker(BaseModel):
    format_version: int
    task: Task


def _read_task(folder: Path) -> Task:
    marker = folder / "experiment.json"
    if not marker.exists():
        advice = f"Try {folder / 'exp'}." if (folder / "exp").is_dir() else "Name the --expdir of a run."
        raise UserError(f"{folder} is not an experiment folder: it has no experiment.json. {advice}")
    found = parse_settings(_Marker, read_json(marker), marker)
    check_version(marker, found.format_version, FORMAT_VERSION)
    return found.task


def _read_results(path: Path) -> list[Result]:
    if not path.exists():
        return []
    try:
        rows = read_json(path)
        if not isinstance(rows, list):
            raise UserError(f"{path} must hold a list of rows.")
        return [parse_settings(Result, row, f"{path}, row {number}") for number, row in enumerate(rows, 1)]
    except UserError as error:
        raise UserError(f"{error} Run --stage score to write it again.") from None


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder, self.task = folder, _read_task(folder)
        self.results = _read_results(folder / "results.json")
        self.warnings: list[str] = []
        names = dict.fromkeys(row.system for row in self.results)
        self.systems = [name for name in names if name != ROVER and not name.endswith(_CONTROLS)]
        self.has_lm = any(name.endswith(NO_LM) for name in names)
        on_dev = defaultdict(list)
        for row in self.results:
            if row.set == DEV and row.system in self.systems:
                on_dev[row.system].append(row.error_rate)
        self.has_dev = bool(on_dev)
        # As in the score stage, the earlier system wins a tie. Without a dev set, the first stands in.
        self.best = min(on_dev, key=lambda name: mean(on_dev[name]), default=next(iter(self.systems), None))
        self.packed = (folder / "best").readlink() if (folder / "best").is_symlink() else None
        prepared = sorted(each.name for each in (folder / "data").glob("[!.]*/"))
        self.training_sets = list(filter(is_for_training, prepared))
        held_out = [name for name in prepared if name not in self.training_sets]
        self.held_out_sets = list(dict.fromkeys([*(row.set for row in self.results), *held_out]))

    def warn(self, message: str) -> None:
        """On standard error, and at the top of the page."""
        if message not in self.warnings:
            log.warning("Warning: %s: %s", self.folder, message)
            self.warnings.append(message)

    @contextmanager
    def optional(self, part: str) -> Iterator[None]:
        """A file that cannot be used costs the page one part, and the page says which."""
        try:
            yield
        except UserError as error:
            self.warn(f"Not shown: {part}. {error}")

    def table(self, path: Path) -> dict[str, str]:
        """Empty if the file is not there."""
        with self.optional(f"the rows of {path.name}"):
            return read_table(path) if path.exists() else {}
        return {}

    def command(self) -> str | None:
        """The command that scored the run: the one indented line of RESULTS.md."""
        path = self.folder / "RESULTS.md"
        with self.optional("the run's command"):
            lines = read_text(path).split("\n") if path.exists() else []
            return next((line.strip() for line in lines if line.startswith("    ")), None)
        return None

    def data(self, name: str) -> Path:
        return self.folder / "data" / name

    def crops(self, name: str) -> Path:
        return self.folder / "crops" / name

    def references(self, name: str) -> dict[str, str]:
        """For hmm1, less the punctuation and marks that it never writes. Its lexicon may keep some, as in "mr."."""
        texts, path = self.table(self.data(name) / "text"), self.folder / "best" / "lexicon.txt"
        if self.task != "hmm":
            return texts
        lexicon = Lexicon({})
        with self.optional("the errors on words with punctuation"):
            lexicon = Lexicon.read(path) if path.exists() else lexicon
        return {key: " ".join("".join(lexicon.split(each)) for each in text.split()) for key, text in texts.items()}

    def _decoded(self, system: str, name: str) -> Path:
        return self.folder / (system.removesuffix(NO_LM) if self.task == "vsr" else "") / "decode" / name

    def hypotheses(self, system: str, name: str, condition: str = CLEAN, draw: int = 1) -> Path:
        if self.task == "vsr":
            return self._decoded(system, name) / f"text{NO_LM * system.endswith(NO_LM)}"
        return self._decoded(system, name) / condition / f"{system}.{draw}.txt"

    def failures(self, name: str) -> Path:
        return self._decoded(self.best or "", name) / "failures.txt"

    def unread(self, name: str) -> dict[str, str]:
        """The clips that the best system could not read, with reasons. One that lacks a stream may still be read."""
        if not self.best:
            return {}
        condition = next((row.condition for row in self.results if row.set == name), CLEAN)
        failures = self.table(self.failures(name))
        texts = self.table(self.hypotheses(self.best, name, condition)) if failures else {}
        return {key: reason for key, reason in failures.items() if not texts.get(key)}
