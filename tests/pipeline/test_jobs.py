"""What holds wherever jobs run."""

import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from espnet_ext.cli.main import main
from espnet_ext.errors import UserError
from espnet_ext.pipeline import faults
from espnet_ext.pipeline.backends import KINDS
from espnet_ext.pipeline.jobs import Needs, Step
from espnet_ext.pipeline.launcher import LauncherJobs
from espnet_ext.pipeline.local import LocalJobs
from espnet_ext.pipeline.slurm import SlurmJobs
from espnet_ext.pipeline.tickets import read_tickets
from tests.pipeline import work

CROP = Needs("crop")
LAUNCHER = [str(Path(__file__).with_name("launcher.sh")), "--mem", "4G"]


@pytest.fixture(params=["local", "launcher", "slurm"])
def backend(request, tmp_path):
    expdir = tmp_path / "50% 'done' $HOME"
    if request.param == "slurm":
        request.getfixturevalue("slurm")
        return SlurmJobs(expdir, 4, {kind: [] for kind in KINDS})
    return LocalJobs(expdir, 4) if request.param == "local" else LauncherJobs(expdir, 4, dict.fromkeys(KINDS, LAUNCHER))


@pytest.fixture
def jobs(backend):
    with backend:
        yield backend


def runs(folder, *names):
    return [len((folder / name).read_text()) for name in names]


def test_a_job_runs_again_only_for_new_inputs_or_a_lost_output(jobs, tmp_path):
    same, changed, lost = (work.job(work.append, tmp_path, name) for name in "abc")
    jobs.run([same, changed, lost], CROP)
    jobs.run([same, replace(changed, depends_on=2), replace(lost, outputs=[tmp_path / "gone"])], CROP)
    assert runs(tmp_path, *"abc") == [1, 2, 2]


def test_job_three_of_four_is_killed_shows_its_log_and_alone_runs_again(jobs, tmp_path):
    four = [work.job(work.append, tmp_path, name, dies_once=name == "3") for name in "1234"]
    with pytest.raises(UserError, match="(?s)^3 was killed by signal 9.*last words of 3$"):
        jobs.run(four, CROP)
    jobs.run(four, CROP)
    assert runs(tmp_path, *"1234") == [1, 1, 2, 1]


def test_a_mistake_gets_one_line_and_a_bug_its_log(jobs, tmp_path):
    mistake, bug = (work.job(work.fail, tmp_path, name, mistake=name == "a") for name in "ab")
    with pytest.raises(UserError, match=r"^a: Mend it\.$"):
        jobs.run([mistake], CROP)
    with pytest.raises(UserError, match="(?s)^b failed.*last words of b.*ZeroDivisionError"):
        jobs.run([bug], CROP)


def test_many_jobs_share_a_few_processes_and_keep_their_own_logs(jobs, tmp_path):
    jobs.at_once = 2
    jobs.run([work.job(work.describe, tmp_path, name) for name in "abcde"], CROP)
    assert len({(tmp_path / name).read_text() for name in "abcde"}) == 2
    assert [(jobs.expdir / f"log/{name}.log").read_text().count("To repeat") for name in "abcde"] == [1] * 5


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_jobs_are_shown_and_end_with_ctrl_c_or_after_a_kill_when_cancelled(backend, tmp_path, capsys, how):
    def status(*words, code=0):
        assert main(["status", str(backend.expdir), *words]) == code
        return " ".join("".join(capsys.readouterr()).split())

    with work.driver(backend, [work.job(work.await_gate, tmp_path, "held")], CROP) as driver:
        work.wait_until((tmp_path / "held").exists, driver)
        (backend.expdir / "experiment.json").touch()
        alive, refused = status(), status("--cancel", code=1)
        driver.send_signal(how)
    assert f"alive, as process {driver.pid} " in alive and f"process {driver.pid} " in refused
    assert "held crop running" in alive and alive.endswith("3 of 75 epochs done")
    assert "The run is gone" in (gone := status())
    assert ("Its jobs go on" in gone) == (how == signal.SIGKILL and not isinstance(backend, LocalJobs))
    if how == signal.SIGKILL:
        assert "it was killed" in status("--cancel")
    assert work.has_let_go(tmp_path / "held")


@pytest.mark.parametrize("told", ["as a mistake", "in a rank's log"])
def test_a_stale_handle_in_a_job_is_tried_again_but_not_for_ever(tmp_path, monkeypatch, told):
    monkeypatch.setattr(faults, "PAUSES_S", (0, 0))
    with LocalJobs(tmp_path, 1) as jobs:
        jobs.run([work.job(work.meet_stale_handles, tmp_path, "a", times=2, told=told)], CROP)
        with pytest.raises(UserError, match="(?s)^b met a fault of the file system.*The file system failed"):
            jobs.run([work.job(work.meet_stale_handles, tmp_path, "b", times=9, told=told)], CROP)
    assert runs(tmp_path, *"ab") == [3, 3]


@pytest.mark.parametrize(("mistake", "told"), [(True, r"^a: Lower it\.$"), (False, "^a failed")])
def test_a_mistake_that_one_of_several_gpus_meets_is_told_as_with_one(tmp_path, mistake, told):
    with LocalJobs(tmp_path, 1) as jobs, pytest.raises(UserError, match=told):
        jobs.run([work.job(work.fail_in_a_rank, tmp_path, "a", mistake=mistake)], CROP)


def test_a_run_repeats_only_what_a_passing_fault_stopped_and_not_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(faults, "PAUSES_S", (0, 0))
    faults.retried(lambda: work.meet_stale_handles(tmp_path / "a", times=2))
    with pytest.raises(UserError):
        faults.retried(lambda: work.meet_stale_handles(tmp_path / "b", times=9))
    with pytest.raises(FileNotFoundError):
        faults.retried(lambda: work.append(tmp_path / "c") or (tmp_path / "absent").read_text())
    assert runs(tmp_path, *"abc") == [3, 3, 1]


def test_the_late_end_of_a_copy_with_other_settings_is_not_this_jobs(tmp_path):
    with ThreadPoolExecutor() as pool, LocalJobs(tmp_path, 1) as jobs:
        records = jobs.records(job := work.job(work.await_gate, tmp_path, "a"))
        run = pool.submit(jobs.run, [job], CROP)
        work.wait_until((tmp_path / "a").exists)
        records.done.write_text("another stamp")
        early = records.succeeded()
        (tmp_path / "a.go").touch()
        run.result()
    assert not early and jobs.is_done(job)


def step(folder, name, function=work.await_gate, gpus=0, after=(), kind="train", **arguments):
    return Step(name, lambda: work.job(function, folder, name, **arguments), Needs(kind, gpus), after)


def test_a_step_waits_only_for_its_own_and_the_gpus_are_capped(tmp_path):
    """A launcher, since the tests' Slurm has no GPUs. The two share this code."""

    def started():
        return {name for ticket in read_tickets(tmp_path) for name in ticket.stamps}

    def finish(name, next_one):
        (tmp_path / f"{name}.go").touch()
        work.wait_until(lambda: (tmp_path / next_one).exists() or run.done())

    with ThreadPoolExecutor() as pool, LauncherJobs(tmp_path, 4, dict.fromkeys(KINDS, LAUNCHER), max_gpus=5) as jobs:
        jobs.start([step(tmp_path, "lm", gpus=1, kind="lm")])
        jobs.start([step(tmp_path, name, gpus=2) for name in "abc"])
        jobs.start([step(tmp_path, f"{name}2", gpus=2, after=[name]) for name in "ab"])
        run, seen = pool.submit(jobs.wait), []
        work.wait_until(lambda: all((tmp_path / name).exists() for name in ("lm", "a", "b")) or run.done())
        seen.append(started())
        finish("a", "c")
        seen.append(started())
        finish("c", "a2")
        seen.append(started())
        for name in ("lm", "b", "a2", "b2"):
            (tmp_path / f"{name}.go").touch()
        run.result()
    assert seen == [{"lm", "a", "b"}, {"lm", "b", "c"}, {"lm", "b", "a2"}]


def test_a_failure_holds_back_only_the_steps_after_it(tmp_path):
    first = [step(tmp_path, "a", work.fail, mistake=True), step(tmp_path, "b", work.append)]
    with LauncherJobs(tmp_path, 4, dict.fromkeys(KINDS, LAUNCHER)) as jobs:
        jobs.start([*first, *(step(tmp_path, f"{name}2", work.append, after=[name]) for name in "ab")])
        with pytest.raises(UserError, match=r"^a: Mend it\.$"):
            jobs.wait()
    assert [(tmp_path / name).exists() for name in ("a2", "b2")] == [False, True]


def test_a_launcher_gets_its_options_and_the_gpus(tmp_path):
    with LauncherJobs(tmp_path, 4, dict.fromkeys(KINDS, LAUNCHER)) as jobs:
        jobs.run([work.job(work.append, tmp_path, "a")], Needs("train", gpus=2))
    (log,) = tmp_path.glob("log/queue/train.*.1.log")
    assert log.read_text().startswith("options: --mem 4G --gpu 2\n")


def test_a_launcher_that_runs_nothing_is_named(tmp_path):
    with pytest.raises(UserError, match="a was lost: false ended with status 1"):
        LauncherJobs(tmp_path, 4, dict.fromkeys(KINDS, ["false"])).run([work.job(work.append, tmp_path, "a")], CROP)
