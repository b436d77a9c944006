"""A real Slurm of one node, in a network namespace of its own."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "unshare", "nsenter", "ip", "setpriv")
CLIENTS = ("sbatch", "squeue", "scancel", "scontrol", "sinfo")

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,requeue_delay=1
JobRequeue=0
MaxArraySize=5
KillWait=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000 Features=tested
PartitionName=main Nodes={host} Default=YES State=UP
PartitionName=hidden Nodes={host} Hidden=YES State=UP
"""
# Name look-ups fail where the only address is 127.0.0.1.
START = "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && { slurmctld -D & slurmd -D; }"


@contextlib.contextmanager
def running_slurm(folder: Path):
    """Yields a folder for PATH, whose sbatch and other clients speak to this Slurm alone."""
    config, clients = folder / "slurm.conf", folder / "bin"
    config.write_text(CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder))
    for name in ("state", "spool", "bin"):
        (folder / name).mkdir()
    with (folder / "daemons.log").open("w") as log:
        daemons = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", START],
            env=os.environ | {"SLURM_CONF": str(config)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        for name in CLIENTS:
            enter, call = f"nsenter --net=/proc/{daemons.pid}/ns/net", f'{shutil.which(name)} "$@"'
            if name == "squeue":  # as a plain user, since nothing is hidden from root
                call = f"setpriv --reuid=65534 {call} --user=root"
            # Through a descriptor, which that user can read.
            script = f"SLURM_CONF=/dev/fd/3 exec {enter} {call} 3<${{CLIENT_CONF:-{config}}}"
            (clients / name).write_text(f"#!/bin/sh\n{script}\n")
            (clients / name).chmod(0o755)
        deadline = time.monotonic() + 120
        while not (folder / "slurmd.pid").exists() or ask(clients / "sinfo", "--format=%t") != "idle":
            assert daemons.poll() is None and time.monotonic() < deadline, (folder / "daemons.log").read_text()
            time.sleep(0.2)
        yield clients
        subprocess.run([clients / "scancel", "--me"], check=False)
    finally:
        os.killpg(daemons.pid, signal.SIGKILL)
        daemons.wait()


def troubled(clients: Path, folder: Path) -> Path:
    """A folder for PATH, before ``clients``, whose sbatch has the troubles that files in that folder ask for."""
    folder.mkdir()
    script = Path(__file__).with_name("troubled_sbatch.sh")
    (folder / "sbatch").write_text(f'#!/bin/sh\nexec bash {script} {clients} {folder} "$@"\n')
    (folder / "sbatch").chmod(0o755)
    return folder


def ask(program, *words):
    return subprocess.run([program, "--noheader", *words], capture_output=True, text=True).stdout.strip()
