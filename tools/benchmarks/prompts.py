"""PCD's prompts against the control, without the gate, after no, short and full adaptation of GRID's backbone.

EXP is a run of egs2/grid/avsr1, and is not changed. Further options go to run.sh: give those that made it.
Each adaptation is made once. The prompts and the control are trained on it with every seed. A repeated run goes on.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from side_by_side import run

from espnet_ext.config import merged, read_yaml
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError
from espnet_ext.files import replacing, write_text
from espnet_ext.scoring.errors import Score, paired_difference, pooled, score
from espnet_ext.systems.shared.results import format_difference, table

RECIPE = Path(__file__).parents[2] / "egs2/grid/avsr1"
ADAPTATIONS: dict[str, dict[str, Any]] = {
    "none": {"max_epoch": 0},
    "short": {
        "max_epoch": 1,
        "num_iters_per_epoch": 200,
        "scheduler_conf": {"warmup_steps_list": [0, 20, 200], "warmup_lr_list": [0.0, 0.002, 0.00004]},
    },
    "full": {},
}
SYSTEMS = ("av", "control", "pcd", "pcd_oracle")


def config_of(adaptation: str, seed: int) -> dict[str, Any]:
    config = read_yaml(RECIPE / "conf/no_gate.yaml")
    config |= {key: str(RECIPE / "conf" / config[key]) for key in ("asr_config", "inference_config")}
    return merged(config, {"overrides": {"phases": {"adapt": ADAPTATIONS[adaptation], "pcd": {"seed": seed}}}})


def run_seeds(expdir: Path, work: Path, adaptation: str, seeds: int, options: Sequence[str]) -> Iterator[Path]:
    for seed in range(seeds):
        folder, config = work / f"{adaptation}.{seed}", work / f"{adaptation}.{seed}.yaml"
        anew = {"pcd", "control", "best", *(["adapt"] if ADAPTATIONS[adaptation] and not seed else [])}
        if not folder.exists():
            with replacing(folder) as scratch:
                shutil.copytree(expdir, scratch, symlinks=True, ignore=shutil.ignore_patterns(*anew))
        write_text(config, yaml.safe_dump(config_of(adaptation, seed)))
        command = [RECIPE / "run.sh", *options, "--expdir", folder, "--config", config, "--stop_stage", "score"]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise UserError(f"The run in {folder} failed, with the message above.")
        yield (expdir := folder)


def score_of(folder: Path, condition: str, system: str) -> Score:
    references, draws = read_table(folder / "data/test/text"), folder.glob(f"decode/test/{condition}/{system}.*.txt")
    return pooled([score(references, read_table(draw), "word") for draw in draws])


def row_of(folders: Sequence[Path], condition: str) -> Iterator[str]:
    """Error rates over all seeds; then how the prompts differ from the control, in all and at each seed."""
    by_seed = {system: [score_of(folder, condition, system) for folder in folders] for system in SYSTEMS}
    yield from (f"{pooled(by_seed[system]).error_rate:.2f}" for system in SYSTEMS)
    for system in ("pcd", "pcd_oracle"):
        pairs = zip(by_seed[system], by_seed["control"], strict=True)
        yield format_difference(paired_difference(pooled(by_seed[system]), pooled(by_seed["control"]))._asdict())
        yield " ".join(f"{ours.error_rate - control.error_rate:+.2f}" for ours, control in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("expdir", type=Path, metavar="EXP")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR", help="gets a folder for each run")
    parser.add_argument("--adaptations", nargs="+", choices=ADAPTATIONS, default=list(ADAPTATIONS))
    parser.add_argument("--seeds", type=int, default=3, help="default: 3")
    args, options = parser.parse_known_args()
    if not (args.expdir / "pretrain/model.safetensors").is_file():
        raise UserError(f"{args.expdir} has no pre-trained backbone. Run egs2/grid/avsr1/run.sh first.")
    rows = []
    for adaptation in args.adaptations:
        folders = list(run_seeds(args.expdir, args.work.absolute(), adaptation, args.seeds, options))
        rows += [[adaptation, each, *row_of(folders, each)] for each in config_of(adaptation, 0)["conditions"]]
    differences = [each for system in SYSTEMS[2:] for each in (f"{system} less control", "by seed")]
    print("\n".join(table(["adaptation", "condition", *SYSTEMS, *differences], rows)))


if __name__ == "__main__":
    run(main)
