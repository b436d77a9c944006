import argparse
import subprocess
from pathlib import Path

import pytest

from espnet_ext import progress
from espnet_ext.errors import UserError
from espnet_ext.pipeline import slurm
from espnet_ext.pipeline.backends import add_job_options, choose_backend
from espnet_ext.pipeline.local import LocalJobs


def chosen(*words, expdir="exp"):
    parser = argparse.ArgumentParser()
    add_job_options(parser)
    return choose_backend(parser.parse_args(words), Path(expdir))


def test_the_command_line_beats_cmd_sh_and_a_kind_beats_the_rest(monkeypatch):
    for name, value in {"BACKEND": "cmd", "CMD": "true -l 'a b'", "CMD_TRAIN": "false"}.items():
        monkeypatch.setenv(f"AVSR_{name}", value)
    assert (chosen().launchers["crop"], chosen().launchers["train"]) == (["true", "-l", "a b"], ["false"])
    assert chosen("--cmd", "true").launchers["train"] == ["true"]
    assert isinstance(chosen("--backend", "local"), LocalJobs)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--nj", "0"], "at least 1"),
        (["--ngpu", "8", "--max_gpus", "4"], "One training takes 8 GPUs"),
        (["--num_nodes", "2"], "needs --backend slurm"),
        (["--cmd", "no_such.pl --mem 4G"], "no program no_such.pl"),
        (["--cmd", "true"], "would misread 'JOB'"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        chosen(*words, expdir="JOBS/exp")


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({}, "--cpus-per-task=24 --mem=128G"),
        ({"AVSR_SLURM": "--mem-per-cpu=2G"}, "--cpus-per-task=24 --mem-per-cpu=2G"),
        ({"AVSR_SLURM_TRAIN": "-c 8 --mem-bind=local"}, "--mem=128G -c 8 --mem-bind=local"),
        ({"AVSR_SLURM_TRAIN": "--cpus-per-gpu=3", "SBATCH_MEM_PER_GPU": "9G"}, "--cpus-per-gpu=3"),
    ],
)
def test_cpus_and_memory_follow_the_gpus_unless_the_user_chose(monkeypatch, variables, options):
    monkeypatch.setattr("shutil.which", str)
    for name, value in ({"AVSR_SLURM": "", "AVSR_SLURM_TRAIN": "", "AVSR_MAX_GPUS": "12"} | variables).items():
        monkeypatch.setenv(name, value)
    jobs = chosen("--backend", "slurm", "--ngpu", "4")
    assert (jobs.options["train"], jobs.max_gpus) == (options.split(), 12)


@pytest.mark.parametrize(("granted", "options"), [("TASK", ["--cpus-per-task=6"]), ("GPU", [])])
def test_a_job_on_several_nodes_keeps_its_cpus_however_they_were_asked_for(granted, options):
    said = subprocess.check_output(["/bin/sh", "-c", f"echo {slurm._SRUN}"], env={f"SLURM_CPUS_PER_{granted}": "6"})
    assert said.decode().split() == ["srun", "--kill-on-bad-exit", *options]


def test_time_left_counts_only_the_work_of_this_run(monkeypatch):
    pace, readings = progress.Pace(), []
    for time_s, done in ((100, 70), (160, 71), (400, 75)):
        monkeypatch.setattr(progress.time, "monotonic", lambda time_s=time_s: time_s)
        readings.append(pace.time_left(done, 75))
    assert readings == ["", ", about 0:04:00 left", ""]
