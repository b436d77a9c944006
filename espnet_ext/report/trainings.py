"""Which trainings belong to the run, and how far each has come."""

import logging
import math
from pathlib import Path
from typing import Any, NamedTuple

from espnet_ext.config import read_yaml
from espnet_ext.datadir.set_names import PRETRAIN
from espnet_ext.errors import name_some
from espnet_ext.files import read_json
from espnet_ext.report.history import CHECKPOINTS, History, read_history
from espnet_ext.report.run import Run
from espnet_ext.systems.shared.networks import digest_networks

log = logging.getLogger(__name__)

LM, WEIGHTS = "lm", "model.safetensors"


class Training(NamedTuple):
    name: str  # its folder: a system, a phase, "<system>/pretrain" or "lm"
    history: History
    max_epoch: int | None

    @property
    def epochs(self) -> int:
        return max((max(values) for values in self.history.values()), default=0)

    @property
    def lowest_dev_loss(self) -> tuple[float, int] | None:
        """With its epoch."""
        losses = self.history.get(("valid", "loss"), {})
        return min(((loss, epoch) for epoch, loss in losses.items() if math.isfinite(loss)), default=None)


def _config(run: Run, name: str) -> dict[str, Any]:
    path = run.folder / name / "train" / "config.yaml"
    with run.optional(f"the settings of {name}"):
        return read_yaml(path) if path.exists() else {}
    return {}


def _training_folders(folder: Path) -> list[Path]:
    return [each for each in (folder / "train", folder / PRETRAIN / "train") if (each / "lineage.json").exists()]


def _is_newcomer(run: Run, name: str) -> bool:
    """Whether a network that results.json lacks was added after scoring, and not dropped before it."""
    if (run.folder / name / "decode").exists():
        return False
    scored = (run.folder / "results.json").stat().st_mtime
    return any((each / "lineage.json").stat().st_mtime > scored for each in _training_folders(run.folder / name))


def _networks(run: Run) -> list[str]:
    found = sorted(each.name for each in run.folder.glob("[!.]*/") if _training_folders(each))
    if not run.results or run.task != "vsr":  # only vsr1 names its systems after their trainings
        return sorted(found, key=lambda name: (name == LM, name != PRETRAIN))
    listed = [*run.systems, *([LM] if run.has_lm else [])]
    added = [name for name in found if name not in listed and _is_newcomer(run, name)]
    if added:
        run.warn(f"Not scored yet, and shown under Training only: {name_some(added)}.")
    if others := [name for name in found if name not in (*listed, *added)]:
        log.info("Left out, since results.json does not list them: %s", name_some(others))
    return [*listed, *added]


def _is_retrained(run: Run, system: str) -> bool:
    """Whether the networks are known to differ from those that were decoded. A copy without weights cannot tell."""
    networks = [run.folder / system, *([run.folder / LM] if run.has_lm else [])]
    # Training deletes the old weights when it starts.
    if unfinished := [each for each in networks if not (each / WEIGHTS).exists()]:
        return any((each / "train" / name).exists() for each in unfinished for name in CHECKPOINTS)
    tuning, tokens = run.folder / system / "decode" / "tuning.json", run.folder / "tokens"
    if not (tuning.exists() and tokens.exists()):
        return False
    lm = run.folder / LM / WEIGHTS if run.has_lm else None
    with run.optional(f"whether {system} has been trained since it was decoded"):
        return read_json(tuning)["networks"] != digest_networks(networks[0] / WEIGHTS, lm, tokens)
    return False


def find_trainings(run: Run) -> list[Training]:
    if retrained := [system for system in run.systems if run.task == "vsr" and _is_retrained(run, system)]:
        run.warn(
            f"The weights that were scored for {name_some(retrained)} (or the LM's) have been replaced or removed, "
            "so the curves may belong to a later training than the scores. Finish the run to score it again."
        )
    trainings = []
    for network in _networks(run):
        pretraining, config = f"{network}/{PRETRAIN}", _config(run, network)
        # The folder outlives a config that no longer pretrains.
        is_used = not config or Path(config.get("init_from") or "").match(f"{pretraining}/{WEIGHTS}")
        configs = {pretraining: _config(run, pretraining)} if is_used and (run.folder / pretraining).is_dir() else {}
        for name, settings in (configs | {network: config}).items():
            history: History = {}
            with run.optional(f"the curves of {name}"):
                history = read_history(run.folder / name / "train")
            trainings.append(Training(name, history, settings.get("max_epoch")))
    return trainings
