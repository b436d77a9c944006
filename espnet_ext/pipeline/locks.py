"""Locks that their holder's death frees, on any shared file system.

Where ``flock`` is missing, or binds one node only, the lock is a lease: a file that its holder keeps touching.
"""

import errno
import fcntl
import logging
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from espnet_ext.errors import UserError

log = logging.getLogger(__name__)

_BEAT_S, _EXPIRY_S = 3.0, 90.0
_POLL_S = 0.1
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)
_MOUNTS = Path("/proc/self/mounts")
_NODE_LOCAL = {"localflock", "nolock", "local_lock=all", "local_lock=flock"}  # mount options of Lustre and NFS
_RELEASED = "released"


class Busy(Exception):
    """A live process has the lock."""


@contextmanager
def locked(path: Path, wait_s: float) -> Iterator[None]:
    """Waits that long for a live holder. To learn that a lease's holder has died on another node takes longer."""
    deadline = time.monotonic() + wait_s
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file, ExitStack() as held:
        while (taken := _flock(path, file.fileno(), fcntl.LOCK_EX)) is False:
            if time.monotonic() >= deadline:
                raise Busy
            time.sleep(_POLL_S)
        if taken:
            held.callback(fcntl.flock, file, fcntl.LOCK_UN)  # closing is not enough once a child has been forked
        else:
            held.enter_context(_keeping(_take_lease(_leases(path), deadline)))
        yield


def is_held(path: Path) -> bool:
    """For a report: it answers at once, and so judges another node's lease by this node's clock."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        if (taken := _flock(path, file.fileno(), fcntl.LOCK_SH)) is not None:
            return not taken
    touched = _last_touch(_newest(_leases(path)))
    return touched is not None and time.time() - touched < _EXPIRY_S


def describe_locking(folder: Path) -> str:
    """Takes a lock in the folder, and checks that it keeps a second taker out until it is released."""
    try:
        with tempfile.TemporaryDirectory(prefix=".lock.", dir=folder, ignore_cleanup_errors=True) as scratch:
            path = Path(scratch, "lock")
            with locked(path, 0), suppress(Busy), locked(path, 0):
                raise UserError(f"A lock in {folder} can be taken twice. Keep experiments on another file system.")
            with locked(path, 0):
                if not _leases(path).exists():
                    return "flock"
    except (OSError, Busy) as error:
        why = error.strerror if isinstance(error, OSError) else "a released lock stays taken"
        raise UserError(f"Cannot lock a file in {folder}: {why}. Keep experiments in another folder.") from None
    return f"leases, since flock does not work across nodes here; a killed job's lock is free within {_EXPIRY_S:.0f} s"


def _flock(path: Path, descriptor: int, how: int) -> bool | None:
    """Whether it was taken; None where flock is of no use."""
    if _mount_options(path) & _NODE_LOCAL:
        return None
    try:
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        if error.errno in _NO_FLOCK:
            return None
        raise
    return True


def _mount_options(path: Path) -> set[str]:
    options: dict[Path, str] = {}
    with suppress(FileNotFoundError):  # not Linux
        for line in os.fsdecode(_MOUNTS.read_bytes()).splitlines():
            _, point, _, given, *_ = line.split(" ")
            options[Path(point.replace("\\040", " "))] = given
    return set(next((options[folder] for folder in path.resolve().parents if folder in options), "").split(","))


def _leases(path: Path) -> Path:
    """A folder of numbered files. The highest is the lease, so of two who take it over, one fails to make the next."""
    return path.with_name(f"{path.name}.leases")


def _newest(folder: Path) -> Path:
    return folder / str(max((int(file.name) for file in folder.glob("[0-9]*")), default=0))


def _process_table() -> str:
    """The same for two processes only if they mean the same by a process id."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}/{Path('/proc/self/ns/pid').readlink()}"
    return os.uname().nodename


def _last_touch(lease: Path) -> float | None:
    """None if it is known to be free."""
    try:
        with lease.open() as file:  # opening makes NFS ask its server
            holder, touched = file.read(), os.fstat(file.fileno()).st_mtime
        table, _, pid = holder.rpartition(" ")
        if table == _process_table() and pid.isdecimal():
            with suppress(PermissionError):  # another user's
                os.kill(int(pid), 0)
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if holder == _RELEASED else touched


def _take_lease(folder: Path, deadline: float) -> Path:
    """Nodes' clocks differ, so a lease has expired when we have watched it stay untouched."""
    folder.mkdir(exist_ok=True)
    seen, since = None, time.monotonic()
    while True:
        lease = _newest(folder)
        touched, now = _last_touch(lease), time.monotonic()
        if touched is not None and (lease, touched) != seen:
            if seen and now >= deadline:
                raise Busy
            seen, since = (lease, touched), now
        elif touched is None or now - since > _EXPIRY_S:
            own = folder / str(int(lease.name) + 1)
            with suppress(FileExistsError):
                with own.open("x") as file:
                    file.write(f"{_process_table()} {os.getpid()}")
                if own == _newest(folder):
                    lease.unlink(missing_ok=True)
                    return own
        time.sleep(_POLL_S)


@contextmanager
def _keeping(lease: Path) -> Iterator[None]:
    def beat() -> None:
        while not released.wait(_BEAT_S):
            try:
                os.utime(lease)
            except OSError:  # the next beat may get through
                with suppress(OSError):
                    if int(_newest(lease.parent).name) > int(lease.name):
                        log.error("Another process took %s while this one was stopped, so this one ends.", lease.parent)
                        os.kill(os.getpid(), signal.SIGKILL)

    released, beating = threading.Event(), threading.Thread(target=beat, daemon=True)
    beating.start()
    try:
        yield
    finally:
        released.set()
        beating.join()
        with suppress(OSError):  # it then expires
            lease.write_text(_RELEASED)
