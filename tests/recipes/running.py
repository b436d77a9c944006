import os
import pkgutil
import subprocess
import sys
from pathlib import Path

from espnet_ext import load
from espnet_ext.cli.main import main
from espnet_ext.datadir.folder import read_folder
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json, write_text
from espnet_ext.pipeline.local import LocalJobs

EGS = Path(__file__).parents[2] / "egs2"
# The tests' own environment is the one under test.
ENVIRONMENT = os.environ | {"AVSR_SKIP_SETUP": "1", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def command(recipe, *words):
    """``mini`` means ``mini/vsr1``."""
    folder = EGS / recipe
    return [(folder if folder.name in ("avsr1", "whisper1", "hmm1") else folder / "vsr1") / "run.sh", *map(str, words)]


def run(recipe, *words, cwd, status=0, env=ENVIRONMENT):
    done = subprocess.run(command(recipe, *words), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def run_jobs_here(monkeypatch):
    """In the test's process, which saves a worker's imports and lets the test stand in for a model."""

    def carry_out(_, jobs, needs):
        for job in jobs:
            order = read_json(job.order)
            pkgutil.resolve_name(order["function"])(**order["arguments"])
            write_text(job.done, order["stamp"])
            yield [job]

    monkeypatch.setattr(LocalJobs, "_carry_out", carry_out)


def with_slurm(clients):
    return ENVIRONMENT | {"PATH": f"{clients}:{ENVIRONMENT['PATH']}"}


def own_recipe(folder, recipe, cmd_sh):
    """A recipe's run.sh in a place where a test may put a cmd.sh beside it. Give the result as the recipe."""
    copy = folder / "egs2" / recipe / "vsr1"
    copy.mkdir(parents=True)
    for name in ("run.sh", "conf"):
        (copy / name).symlink_to(EGS / recipe / "vsr1" / name)
    (folder / "egs2/TEMPLATE").mkdir(exist_ok=True)
    for name in ("path.sh", "cmd.sh"):
        (folder / "egs2/TEMPLATE" / name).symlink_to(EGS / "TEMPLATE" / name)
    (copy / "cmd.sh").write_text(cmd_sh)
    return copy.parent


def results(expdir, name):
    """A set's rows by system."""
    return {row["system"]: row for row in read_json(expdir / "results.json") if row["set"] == name}


def assert_reads_as_the_recipe(model, data, transcripts, output, streams=None, every=1):
    """``avsr decode`` on the whole folder, and ``load().transcribe()`` on every so many of its files."""
    expected, words = read_table(transcripts), ["--streams", streams] if streams else []
    assert main(["decode", str(data), "--model", str(model), "-o", str(output), "--nbest", "2", *words]) == 0
    assert read_table(output / "text") == expected
    transcriber = load(model, streams=streams)
    for each in read_folder(data)[::every]:
        assert transcriber.transcribe(each.video, each.slide).text == expected[each.id]
