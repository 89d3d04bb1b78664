"""The Slurm profile, on a one-node cluster on loopback. Needs root and Debian's slurm-wlm."""

import os
import shutil
import socket
import subprocess

import pytest

from project import wait_until

pytestmark = pytest.mark.slurm

CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
MinJobAge=86400
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(
        CONFIG.format(folder=folder, ports=[free_port(), free_port()])
    )
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    # Snakemake clears SLURM_* inside a job, and srun must still find this cluster and no other.
    srun = f'SLURM_CONF="{folder}/slurm.conf" exec "{shutil.which("srun")}" "$@"'
    (folder / "srun").write_text(f"#!/bin/sh\n{srun}\n")
    (folder / "srun").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    daemons = [subprocess.Popen(["munged", "-F", "-f", f"--socket={folder}/munge.socket", *files])]
    try:
        wait_until((folder / "munge.socket").exists)
        daemons += map(subprocess.Popen, [["slurmctld", "-D"], ["slurmd", "-D", "-N", "localhost"]])
        wait_until(lambda: subprocess.getoutput("sinfo -h -o %t") == "idle")
        yield
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait()


@pytest.mark.usefixtures("slurm")
def test_a_cluster_gives_the_bytes_of_a_local_run(mixed, tmp_path):
    clone = mixed.clone(tmp_path / "clone")
    # This cluster keeps no accounts, so there is no sacct to ask.
    polling = "--slurm-status-command squeue --slurm-init-seconds-before-status-checks 2"
    clone.run(f"snakemake --profile profiles/slurm {polling} --seconds-between-status-checks 2 all")
    assert clone.differences_from(mixed) == []
    finished = clone.run("squeue -h -t COMPLETED -o %k").output
    rules = "extract train predict scorer encode probe tune classify evaluate"
    assert all(f"rule_{rule}_" in finished for rule in rules.split())
