"""The Slurm profile, on a one-node cluster on loopback. Needs root and Debian's slurm-wlm."""

import os
import re
import shutil
import socket
import subprocess

import pytest
from stubs import pretend_cuda

from project import wait_until

pytestmark = pytest.mark.slurm

# This cluster keeps no accounts, so there is no sacct to ask.
SUBMIT = "snakemake all --profile profiles/slurm --slurm-status-command squeue"
SUBMIT += " --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2"
FAIL_SECOND = """    with open("attempts", "a") as attempts:
        if attempts.write("x") and attempts.tell() == 2:
            raise OSError("The second job fails.")
    model, store,"""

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
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=compute Nodes=ALL State=UP
PartitionName=gpu Nodes=ALL State=UP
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
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null Flags=nvidia_gpu_env\n")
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
        wait_until(lambda: subprocess.getoutput("sinfo -h -p main -o %t") == "idle")
        yield
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait()


@pytest.mark.usefixtures("slurm")
def test_a_cluster_gives_the_bytes_of_a_local_run(mixed, tmp_path):
    clone = mixed.clone(tmp_path / "clone")
    clone.run(SUBMIT, warm=False)
    assert clone.differences_from(mixed) == []
    assert (clone.work / "train/strict-lats-42/model.safetensors").is_symlink()  # to the store
    finished = clone.run("squeue -h -t COMPLETED -o %k").output
    rules = "extract train predict scorer encode probe tune fine_tune evaluate"
    assert all(f"rule_{rule}_" in finished for rule in rules.split())


@pytest.mark.usefixtures("slurm")
def test_gpu_jobs_are_grouped_and_go_to_their_own_partition(project):
    """The login node has no card, and the stand-in for CUDA computes on the CPU."""
    profile = project.root / "profiles/slurm/config.yaml"
    example = re.findall(r"^#   (.+)", profile.read_text(), re.M)
    (profile.parent / "partitions.yaml").write_text("\n".join(example))
    project.edit(profile, "# slurm-partition-config", "slurm-partition-config")
    project.configure(compute={"device": "cuda", "precision": "fp32", "threads": 1})
    ran = pretend_cuda(project)
    project.edit("src/medtokenbudget/steps/train.py", "    model, store,", FAIL_SECOND)

    failed = project.run(f"{SUBMIT} --keep-going", fails=True, warm=False)
    assert "Failed: a group of jobs" in failed.output
    assert len(project.run(SUBMIT, warm=False).costly) == 1  # the group's finished job is kept

    jobs = project.run("squeue -h -t COMPLETED -o '%k %P %m'").output.splitlines()
    on_gpu = sorted(re.sub(r"rule_([a-z]+)\S*", r"\1", job) for job in jobs if " gpu " in job)
    # With the megabyte or so of their inputs.
    assert re.fullmatch(r"extract gpu 3500M predict gpu 300\dM train gpu 300\dM", " ".join(on_gpu))
    assert all(" compute " in job or " gpu " in job for job in jobs)
    assert {job["card"] for job in ran()} == {"0"}  # as Slurm assigned it
