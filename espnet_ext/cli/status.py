"""Show what a run is doing: each training's stage, epoch, Slurm job, state and time left.

It works from any terminal that sees the folder, whether or not run.sh is still alive.
"""

import argparse
from pathlib import Path

from espnet_ext.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("expdir", metavar="EXP", type=Path, help="an experiment folder, such as exp")
    parser.add_argument("--cancel", action="store_true", help="cancel the jobs that a run has left on the cluster")


def run(args: argparse.Namespace) -> int:
    from espnet_ext.pipeline.status import cancel_jobs, describe_run

    if not (args.expdir / "experiment.json").exists():
        raise UserError(f"{args.expdir} is not an experiment folder. Give the --expdir of a run, such as exp.")
    if args.cancel:
        cancel_jobs(args.expdir)
    print(describe_run(args.expdir))
    return 0
