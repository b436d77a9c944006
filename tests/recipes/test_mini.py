"""The mini recipe as a user runs it, but for a kill on the way."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from espnet_ext.files import read_json, write_text
from tests.pipeline.work import wait_until
from tests.recipes.running import ENVIRONMENT, assert_reads_as_the_recipe, command, own_recipe, results, run, with_slurm
from tests.report.runs import assert_report_has_the_results
from tests.slurm import troubled

BAD_DISK = Path(__file__).parents[1] / "pipeline/bad_disk"
OPTIONS = ["--corpus", "corpus", "--expdir", "my exp"]
SYSTEMS = ["e_branchformer_64", "conformer_80", "branchformer_96"]


@pytest.fixture(scope="module")
def expdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mini")
    expdir = folder / "my exp"
    for moment in ("crops/train/1.zip", f"{SYSTEMS[0]}/train/2epoch.pth"):
        with subprocess.Popen(command("mini", *OPTIONS), cwd=folder, env=ENVIRONMENT) as process:
            wait_until((expdir / moment).exists, process)
            process.kill()
    run("mini", *OPTIONS, cwd=folder)
    return expdir


def test_it_reads_lips_and_does_not_guess(expdir):
    assert results(expdir, "test").keys() == {*SYSTEMS, *(f"{name}.no_lm" for name in SYSTEMS), "rover"}
    for name in ((expdir / "best").resolve().parent.name, "rover"):
        assert results(expdir, "test")[name]["error_rate"] < 20
    assert min(row["error_rate"] for row in results(expdir, "test_shuffled").values()) > 70


def test_the_kill_did_not_restart_training(expdir):
    log = (expdir / f"log/train/{SYSTEMS[0]}.log").read_text()
    assert (log.count("To repeat this job alone"), log.count(" 1epoch results")) == (2, 1)


def test_only_training_clips_are_perturbed(expdir):
    lines = {path.stem: path.read_text().splitlines() for path in (expdir / "speed").glob("*.jsonl")}
    assert {name: len(rows) for name, rows in lines.items()} == {"train": 120, "train_sp": 360, "dev": 20}
    assert not any("_dev" in row or "_test" in row for row in lines["train_sp"])


def test_weights_and_the_best_system_are_chosen_on_dev(expdir):
    dev = results(expdir, "dev")
    assert (expdir / "best").resolve().parent.name == min(SYSTEMS, key=lambda name: dev[name]["error_rate"])
    for name in SYSTEMS:
        tried = read_json(expdir / name / "decode/tuning.json")["tried"]
        assert dev[name]["error_rate"] == min(row["error_rate"] for row in tried)
        assert dev[f"{name}.no_lm"]["error_rate"] == min(row["error_rate"] for row in tried if not row["lm_weight"])


def test_a_moved_model_reads_the_videos_as_the_recipe_did(expdir, tmp_path):
    moved, decoded = (
        shutil.copytree(expdir / "best", tmp_path / "moved"),
        (expdir / "best").resolve().with_name("decode"),
    )
    assert_reads_as_the_recipe(moved, expdir / "data/test", decoded / "test/text", tmp_path / "out", every=4)
    assert not any(str(expdir.parent).encode() in file.read_bytes() for file in (tmp_path / "moved").iterdir())


def test_the_same_command_redoes_nothing(expdir):
    def logs():
        return {path: path.stat().st_size for path in expdir.glob("log/**/*.log")}

    before, report = logs(), (expdir / "RESULTS.md").read_text()
    assert run("mini", *OPTIONS, cwd=expdir.parent).stdout == report
    assert logs() == before


def test_nists_tools_fuse_and_report(expdir, sctk, tmp_path):
    copy = shutil.copytree(expdir, tmp_path / "exp", symlinks=True)
    run("mini", "--expdir", copy, "--stage", "rover", "--engine", "sctk", cwd=tmp_path)
    ours, theirs = results(expdir, "test")["rover"], results(copy, "test")["rover"]
    assert theirs["error_rate"] == pytest.approx(ours["error_rate"], abs=3)
    report = (copy / "rover/decode/test/text.sclite").read_text()
    total = next(line for line in report.splitlines() if line.strip("| ").startswith("Sum "))
    _, _, words, _, *errors, _, _ = total.replace("|", " ").split()
    assert [int(count) for count in (words, *errors)] == [theirs[key] for key in ("ref_len", "sub", "del", "ins")]


def kill_the_writer_of(log):
    """As the kernel does when a job takes too much memory."""
    for output in Path("/proc").glob("[0-9]*/fd/1"):
        with contextlib.suppress(OSError):  # not ours to look at, or gone
            if output.readlink() == log:
                os.kill(int(output.parts[2]), signal.SIGKILL)


def test_a_busy_slurm_gives_the_same_results(expdir, slurm_clients, tmp_path):
    """A hidden partition, a limit of three jobs, no flock, time-outs, stale handles, a killed shard and killed runs."""
    recipe = own_recipe(tmp_path, "mini", "AVSR_BACKEND=slurm AVSR_SLURM=-phidden AVSR_SLURM_LM= AVSR_SLURM_TRAIN=-c1")
    options, on_slurm = ["--corpus", expdir.parent / "corpus", "--expdir", "exp", "--nj", 2], tmp_path / "exp"
    troubles, stale = troubled(slurm_clients, tmp_path / "troubles"), tmp_path / "stale"
    write_text(troubles / "limit", "3")
    write_text(troubles / "script", "late lost")
    environment = with_slurm(f"{troubles}:{slurm_clients}") | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(BAD_DISK), ENVIRONMENT.get("PYTHONPATH")])),
        "STALE_HANDLES": str(stale),
    }
    write_text(stale / "1", "espnet_ext.pipeline.worker 2.zip")
    write_text(stale / "2", "espnet_ext.pipeline.worker /checkpoint.pth")

    def start():
        return subprocess.Popen(
            command(recipe, *options), cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
        )

    def status():
        words = [sys.executable, "-m", "espnet_ext.cli", "status", on_slurm]
        return " ".join(subprocess.check_output(words, env=environment, text=True).split())

    victim = on_slurm / "log/crop/train.1.log"
    with start() as first:
        wait_until(lambda: victim.exists() and victim.stat().st_size, first)
        kill_the_writer_of(victim)
        error = first.communicate()[1]
    assert first.returncode == 1
    assert "crop/train.1 was killed by signal 9" in error
    assert f"{victim} ends:" in error
    assert "was accepted all the same" in error

    with start() as second:
        wait_until((on_slurm / f".jobs/train/{SYSTEMS[0]}.progress").exists, second)
        alive = status()
        second.terminate()
        said = second.communicate()[1]
    assert second.returncode == 128 + signal.SIGTERM
    assert "4 of 5 jobs are up to date" in said and "Slurm jobs go on" in said
    assert re.search(rf"is alive.* train/lm lm waits for room in the queue .*{SYSTEMS[0]} train running \d+_1 ", alive)
    assert re.search(rf"is gone.*{SYSTEMS[0]} train running .* epochs done.*{SYSTEMS[2]} train pending \(", status())

    write_text(stale / "3", f"espnet_ext.systems.vsr {SYSTEMS[0]}/model.safetensors")
    with start() as third:
        wait_until(lambda: any(on_slurm.glob("log/decode/*")), third)
        third.kill()
        said = third.communicate()[1]
    assert said.count("re-attached to Slurm job") >= 3 and "the file system failed" in said

    run(recipe, *options, cwd=tmp_path, env=environment)
    assert not any(stale.iterdir())
    logs = [log.read_text() for log in on_slurm.glob("log/**/*.log") if log.parent.name != "queue"]
    assert sum(log.count("To repeat this job alone") - 1 for log in logs) == 3  # the kill, and two stale handles
    assert {log.name.split(".")[0] for log in on_slurm.glob("log/queue/*")} == {"crop", "lm", "train", "decode"}
    assert read_json(on_slurm / "results.json") == read_json(expdir / "results.json")
    for file in ("best/model.safetensors", "rover/decode/test/text"):
        assert (on_slurm / file).read_bytes() == (expdir / file).read_bytes()


def test_the_report_has_the_results(expdir, tmp_path):
    assert_report_has_the_results(expdir, tmp_path)
