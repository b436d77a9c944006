import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from espnet_ext.errors import UserError
from espnet_ext.pipeline import slurm as backend
from espnet_ext.pipeline.backends import KINDS
from espnet_ext.pipeline.jobs import Needs, Step
from espnet_ext.pipeline.local import LocalJobs
from espnet_ext.pipeline.slurm_commands import job_name
from espnet_ext.pipeline.status import describe_run
from tests.pipeline import work
from tests.slurm import ask, troubled

pytestmark = pytest.mark.usefixtures("slurm")
TRAIN = Needs("train")


def slurm_jobs(folder, *options):
    return backend.SlurmJobs(folder / "exp", 1, {kind: list(options) for kind in KINDS})


def listed(jobs, field="%i", states="RUNNING"):
    lines = ask("squeue", "--all", "--array", f"--states={states}", f"--format=%j {field}").splitlines()
    return sorted(line.partition(" ")[2] for line in lines if line.startswith(job_name(jobs.expdir)))


def cancel(jobs):
    if ids := listed(jobs, states="RUNNING,PENDING"):
        subprocess.run(["scancel", *ids], check=True)


@pytest.fixture
def troubles(slurm, slurm_clients, tmp_path, monkeypatch):
    work.wait_until(lambda: not ask("squeue", "--all"))  # an earlier test's jobs would count against a limit
    monkeypatch.setenv("PATH", str(troubled(slurm_clients, tmp_path / "troubles")), prepend=os.pathsep)
    return tmp_path / "troubles"


def test_systems_train_side_by_side_with_the_users_options_and_a_cancelled_one_stays_so(tmp_path):
    options = ["--account=lips", "--constraint=tested", "--partition=main", "--time=7", "--mem=3G"]
    with ThreadPoolExecutor() as pool, slurm_jobs(tmp_path, *options) as jobs:
        run = pool.submit(jobs.run, [work.job(work.hold, tmp_path, name) for name in "abc"], TRAIN)
        work.wait_until(lambda: (tmp_path / "a").exists() and (tmp_path / "b").exists() or run.done())
        assert listed(jobs, "%K %a %f %P %l %m") == [f"{task} lips tested main 7:00 3G" for task in (1, 2)]
        cancel(jobs)  # the third is still waiting for a core
        with pytest.raises(UserError, match="ended as CANCELLED"):
            run.result(timeout=300)


def test_a_request_that_slurm_refuses_is_explained_before_any_work(tmp_path):
    slurm_jobs(tmp_path).check(TRAIN)
    with pytest.raises(UserError, match="(?i)invalid partition.*AVSR_SLURM_TRAIN in cmd.sh"):
        slurm_jobs(tmp_path, "--partition=none").check(TRAIN)
    with pytest.raises(UserError, match="--gres=gpu:4"):
        slurm_jobs(tmp_path).check(Needs("train", gpus=4))


def test_a_job_that_is_out_of_time_goes_on_in_one_new_job_though_sbatch_times_out(tmp_path, troubles):
    (troubles / "script").write_text("ok lost no late")
    with ThreadPoolExecutor() as pool, slurm_jobs(tmp_path, "--time=10") as jobs:
        run = pool.submit(jobs.run, [work.job(work.hold, tmp_path, "a", runs=1)], TRAIN)
        work.wait_until(lambda: (tmp_path / "a").exists() or run.done())
        subprocess.run(["scontrol", "update", f"JobId={listed(jobs)[0]}", "TimeLimit=0"], check=True)
        run.result(timeout=300)
        states = listed(jobs, "%T", "all")
    assert ((tmp_path / "a").read_text(), states) == ("xx", ["COMPLETED", "TIMEOUT"])
    assert not (troubles / "script").read_text().strip()


@pytest.mark.parametrize(
    ("state", "kind", "advances", "runs"),
    [
        ("TIMEOUT", "train", True, 4),
        ("TIMEOUT", "train", False, 2),
        ("TIMEOUT", "decode", True, 2),  # a shard starts again from its first clip
        ("PREEMPTED", "train", False, 4),
    ],
)
def test_only_a_job_that_never_gets_further_in_its_time_is_given_up(tmp_path, monkeypatch, state, kind, advances, runs):
    """Each attempt is cancelled, and reported as ``state``: Slurm checks time limits only twice a minute."""
    ending = backend.SlurmJobs._ending
    monkeypatch.setattr(backend.SlurmJobs, "_ending", lambda *known: ending(*known).replace("CANCELLED", state))
    counter = tmp_path / "a"
    with ThreadPoolExecutor() as pool, slurm_jobs(tmp_path) as jobs:
        run = pool.submit(jobs.run, [work.job(work.hold, tmp_path, "a", runs=3, advances=advances)], Needs(kind))
        for attempt in ("x", "xx", "xxx"):
            work.wait_until(lambda seen=attempt: run.done() or counter.exists() and counter.read_text() == seen)
            cancel(jobs)
        error = run.exception(timeout=300)
    assert len(counter.read_text()) == runs
    assert error is None if runs == 4 else f"Raise --time in AVSR_SLURM_{kind.upper()}" in str(error)


def test_a_refusal_that_lasts_fails_those_jobs_alone(tmp_path, troubles):
    (troubles / "script").write_text("ok no no no")
    (troubles / "limit").write_text("1")
    with slurm_jobs(tmp_path) as jobs, pytest.raises(UserError, match="^b: Slurm refuses.*Invalid account"):
        jobs.run([work.job(work.append, tmp_path, name) for name in "ab"], TRAIN)
    assert (tmp_path / "a").read_text() == "x"


def test_an_array_goes_in_parts_as_slurms_limits_leave_room(tmp_path, troubles, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "main")
    (troubles / "limit").write_text("0")
    with pytest.raises(UserError, match="QOSMaxSubmitJobPerUserLimit"):
        slurm_jobs(tmp_path).check(TRAIN)
    (troubles / "limit").write_text("5")  # and an array may have four tasks
    with slurm_jobs(tmp_path, "--partition=hidden") as jobs:
        jobs.run([work.job(work.append, tmp_path, name) for name in "abcde"], TRAIN)
    assert [(tmp_path / name).read_text() for name in "abcde"] == ["x"] * 5


def test_a_held_job_shows_why_and_stays_cancelled_though_slurm_keeps_no_record(tmp_path, caplog):
    with ThreadPoolExecutor() as pool, slurm_jobs(tmp_path, "--hold") as jobs:
        jobs.begin_stage("train")
        run = pool.submit(jobs.run, [work.job(work.append, tmp_path, name) for name in "ab"], TRAIN)
        work.wait_until(lambda: "held (JobHeldUser)" in caplog.text or run.done())
        shown, (first, second) = " ".join(describe_run(jobs.expdir).split()), listed(jobs, states="PENDING")
        subprocess.run(["scancel", first], check=True)
        subprocess.run(["scontrol", "release", second], check=True)
        with pytest.raises(UserError, match="^a ended as CANCELLED"):
            run.result(timeout=300)
    assert f"a train held (JobHeldUser) {first}" in shown and (tmp_path / "b").exists()


def left_by_a_killed_run(folder, planned):
    """The first two run, and the others are pending."""
    jobs = slurm_jobs(folder)
    with work.driver(jobs, planned, TRAIN) as driver:
        work.wait_until(lambda: all((folder / job.name).exists() for job in planned[:2]), driver)
        driver.kill()
    return listed(jobs, states="RUNNING,PENDING")


def test_a_rerun_keeps_the_wanted_jobs_and_cancels_the_stale_and_the_dropped(tmp_path):
    same, changed, dropped = (work.job(work.await_gate, tmp_path, name) for name in "abc")
    first, *_ = left_by_a_killed_run(tmp_path, [same, changed, dropped])
    with pytest.raises(ZeroDivisionError), slurm_jobs(tmp_path) as jobs:  # nor does a crash cancel any
        jobs.start([Step("a", lambda: same, TRAIN)])
        raise ZeroDivisionError
    with pytest.raises(UserError, match=f"Slurm job {first}. Re-attach"), LocalJobs(jobs.expdir, 1) as forgetful:
        forgetful.run([same], TRAIN)  # nor a rerun without --backend slurm
    assert len(listed(jobs, states="RUNNING,PENDING")) == 3

    with ThreadPoolExecutor() as pool, slurm_jobs(tmp_path, "--time=9") as jobs:
        jobs.begin_stage("train")
        jobs.start([Step("a", lambda: same, TRAIN), Step("b", lambda: replace(changed, depends_on=2), TRAIN)])
        jobs.end_stage()
        left = listed(jobs, states="RUNNING,PENDING")
        run = pool.submit(jobs.wait)
        work.wait_until(lambda: (tmp_path / "b").read_text() == "xx" or run.done())
        for name in "ab":
            (tmp_path / f"{name}.go").touch()
        run.result(timeout=300)
    assert left == [first] and (tmp_path / "a").read_text() == "x"
    assert jobs.is_done(same) and jobs.is_done(replace(changed, depends_on=2))


def test_a_rerun_cancels_a_job_whose_input_is_made_anew_and_a_pending_one_with_other_options(tmp_path):
    reader, other, pending, last = (work.job(work.await_gate, tmp_path, name) for name in "abcd")
    _, *kept, _ = left_by_a_killed_run(tmp_path, [reader, other, pending, last])
    with slurm_jobs(tmp_path, "--time=9") as jobs:
        jobs.start([Step("d", lambda: last, TRAIN)])
        writer = replace(work.job(work.append, tmp_path, "crop"), outputs=[tmp_path / "a/1.zip"])
        jobs.start([Step("crop", lambda: writer, Needs("crop"))])
        left = listed(jobs, states="RUNNING,PENDING")
        cancel(jobs)
    assert left == kept


def test_the_nodes_of_a_job_start_again_together_after_a_stale_handle(tmp_path):
    with slurm_jobs(tmp_path, "--nodes=1") as jobs:  # both on the only node there is
        jobs.run([work.job(work.meet_stale_handles, tmp_path, "a", times=1)], Needs("train", nodes=2))
    assert listed(jobs, "%T", "all") == ["COMPLETED", "FAILED"]
