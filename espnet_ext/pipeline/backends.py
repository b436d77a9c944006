"""Choosing where jobs run, from the command line and from the variables of cmd.sh."""

import argparse
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import get_args

from espnet_ext.errors import UserError
from espnet_ext.pipeline.cluster import MAX_GPUS
from espnet_ext.pipeline.jobs import Jobs, Kind
from espnet_ext.pipeline.launcher import LauncherJobs
from espnet_ext.pipeline.local import LocalJobs, usable_cores
from espnet_ext.pipeline.slurm import SlurmJobs

CLUSTER_NJ = 32
KINDS: tuple[Kind, ...] = get_args(Kind)
# For each GPU of a training: its process, four data loaders and one to spare.
_TRAIN_CPUS, _TRAIN_MEMORY_GB = 6, 32


def add_job_options(parser: argparse.ArgumentParser, uses_gpus: bool = True) -> None:
    group = parser.add_argument_group("where jobs run (the defaults are in cmd.sh)")
    where = group.add_mutually_exclusive_group()
    where.add_argument("--backend", choices=("local", "slurm"))
    where.add_argument("--cmd", metavar="WORDS", help='a Kaldi-style launcher, as "queue.pl --mem 4G"')
    group.add_argument("--nj", type=int, help=f"jobs at once (default: one a core, or {CLUSTER_NJ} on a cluster)")
    if not uses_gpus:
        parser.set_defaults(ngpu=0, num_nodes=1, max_gpus=None)
        return
    group.add_argument("--ngpu", type=int, default=os.environ.get("AVSR_NGPU") or 0, help="GPUs on each training node")
    group.add_argument("--num_nodes", type=int, default=1, help="nodes for each system's training; needs Slurm")
    group.add_argument(
        "--max_gpus",
        type=int,
        default=os.environ.get("AVSR_MAX_GPUS") or None,
        help=f"GPUs in use or queued for at once (default: {MAX_GPUS}, or one training's if that has more)",
    )


def split_words(text: str, origin: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError(f"{origin}: {error}.") from None


def _words_of(variable: str) -> list[str]:
    return split_words(os.environ.get(variable, ""), f"{variable} in cmd.sh")


def _slurm_options(kind: Kind, ngpu: int) -> list[str]:
    """A default is left out, and not overridden, because sbatch refuses --mem beside --mem-per-cpu."""
    own = _words_of("AVSR_SLURM") + _words_of(f"AVSR_SLURM_{kind.upper()}")
    if kind != "train":
        return own
    defaults = {
        r"-c|--cpus-per-|SBATCH_CPUS_PER_": f"--cpus-per-task={_TRAIN_CPUS * max(1, ngpu)}",
        r"--mem(=|$|-per-)|SBATCH_MEM_PER_": f"--mem={_TRAIN_MEMORY_GB * max(1, ngpu)}G",
    }
    given = [*own, *os.environ]
    return [option for sign, option in defaults.items() if not any(re.match(sign, word) for word in given)] + own


def _require(program: str, advice: str) -> None:
    if not shutil.which(program):
        raise UserError(f"There is no program {program} on PATH. {advice}")


def choose_backend(args: argparse.Namespace, expdir: Path) -> Jobs:
    if (args.nj is not None and args.nj < 1) or args.num_nodes < 1 or args.ngpu < 0:
        raise UserError("--nj and --num_nodes must be at least 1, and --ngpu at least 0.")
    if args.max_gpus is not None and args.max_gpus < args.ngpu * args.num_nodes:
        raise UserError(
            f"One training takes {args.ngpu * args.num_nodes} GPUs, and --max_gpus (AVSR_MAX_GPUS in cmd.sh) "
            f"is {args.max_gpus}. Raise that, or lower --ngpu."
        )
    max_gpus = args.max_gpus or max(MAX_GPUS, args.ngpu * args.num_nodes)
    backend = args.backend or ("cmd" if args.cmd else os.environ.get("AVSR_BACKEND", "local"))
    if backend not in ("local", "slurm", "cmd"):
        raise UserError(f"AVSR_BACKEND in cmd.sh must be local, slurm or cmd, not {backend}.")
    if args.num_nodes > 1 and backend != "slurm":
        raise UserError("--num_nodes needs --backend slurm.")
    if backend == "local":
        return LocalJobs(expdir, args.nj or usable_cores())
    if backend == "slurm":
        _require("sbatch", "Start the run on the cluster's login node, or use --backend local.")
        options = {kind: _slurm_options(kind, args.ngpu) for kind in KINDS}
        if any(re.match(r"-M|--clusters?(=|$)", word) for words in options.values() for word in words):
            raise UserError("squeue and scancel would not see --clusters. In cmd.sh, export SLURM_CLUSTERS instead.")
        return SlurmJobs(expdir, args.nj or CLUSTER_NJ, options, max_gpus)
    given = split_words(args.cmd or "", "--cmd")
    launchers = {kind: given or _words_of(f"AVSR_CMD_{kind.upper()}") or _words_of("AVSR_CMD") for kind in KINDS}
    for launcher in launchers.values():
        if not launcher:
            raise UserError("AVSR_BACKEND is cmd, but AVSR_CMD is empty. Name the launcher in cmd.sh.")
        _require(launcher[0], "Give the launcher's full path.")
    for path in (str(expdir), sys.executable):
        # Kaldi's launchers paste their arguments into a shell script, and put a number for each JOB.
        if found := re.search(r"JOB|[^\w@%+=:,./-]", path):
            raise UserError(f"A launcher would misread {found[0]!r} in {path}. Use a folder with a plainer name.")
    return LauncherJobs(expdir, args.nj or CLUSTER_NJ, launchers, max_gpus)
