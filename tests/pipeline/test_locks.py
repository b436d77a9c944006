import errno
import fcntl
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from espnet_ext.errors import UserError
from espnet_ext.pipeline import locks, worker
from espnet_ext.pipeline.jobs import Needs
from espnet_ext.pipeline.local import LocalJobs
from espnet_ext.pipeline.locks import Busy, describe_locking, is_held, locked
from tests.pipeline import work

HOLDER = """
import pathlib, sys
from espnet_ext.pipeline import locks
locks._BEAT_S = 0.05
if sys.argv[2] != "flock":
    locks._flock = lambda *_: None
if sys.argv[2] == "lease from another node":
    locks._process_table = lambda: "another node"
with locks.locked(pathlib.Path(sys.argv[1]), 0):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def without_flock(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(locks, "_BEAT_S", 0.05)


@contextmanager
def holder(path, how):
    command = [sys.executable, "-c", HOLDER, path, how]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process


@pytest.mark.parametrize("how", ["flock", "lease", "lease from another node"])
def test_a_live_holder_keeps_others_out_and_a_killed_one_does_not(tmp_path, request, monkeypatch, how):
    if how != "flock":
        request.getfixturevalue("without_flock")
    with holder(tmp_path / "lock", how) as process:
        assert is_held(tmp_path / "lock")
        with pytest.raises(Busy), locked(tmp_path / "lock", 0.2):
            pass
        process.kill()
    if how == "lease from another node":
        monkeypatch.setattr(locks, "_EXPIRY_S", 0.0)
    assert not is_held(tmp_path / "lock")
    with locked(tmp_path / "lock", 0):
        pass


def test_a_holder_that_was_stopped_until_it_lost_its_lease_ends_itself(tmp_path, without_flock, monkeypatch):
    monkeypatch.setattr(locks, "_EXPIRY_S", 0.3)
    with holder(tmp_path / "lock", "lease") as process:
        process.send_signal(signal.SIGSTOP)
        with locked(tmp_path / "lock", 60):
            process.send_signal(signal.SIGCONT)
            assert process.wait(timeout=300) == -signal.SIGKILL


def test_a_job_does_not_wait_for_ever_for_a_live_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_LOCK_WAIT_S", 0)
    monkeypatch.setattr(worker, "start_reporting", lambda _: None)
    with LocalJobs(tmp_path, 1) as jobs:
        jobs.run([job := work.job(work.append, tmp_path, "a")], Needs("crop"))
    with locked(jobs.records(job).lock, 0):
        assert worker.run_job(jobs.records(job)) == 1
    assert (tmp_path / "a").read_text() == "x"
    assert "Another process is still running this job" in jobs.records(job).explain_failure()


def test_locking_is_described_by_trying_it(tmp_path, request, monkeypatch):
    assert describe_locking(tmp_path) == "flock"
    with pytest.raises(UserError, match="Cannot lock a file in .*absent: No such file"):
        describe_locking(tmp_path / "absent")
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    with pytest.raises(UserError, match="can be taken twice"):
        describe_locking(tmp_path)
    request.getfixturevalue("without_flock")
    assert describe_locking(tmp_path).startswith("leases")
    assert not any(tmp_path.iterdir())


def test_a_flock_that_binds_one_node_is_not_trusted(tmp_path, monkeypatch):
    (folder := tmp_path / "my scratch").mkdir()
    (mounts := tmp_path / "mounts").write_text(
        f"a / ext4 rw 0 0\nb {tmp_path}/my\\040scratch lustre rw,localflock 0 0\n"
    )
    monkeypatch.setattr(locks, "_MOUNTS", mounts)
    monkeypatch.setattr(locks, "_BEAT_S", 0.05)
    assert (describe_locking(tmp_path), describe_locking(folder)[:6]) == ("flock", "leases")
