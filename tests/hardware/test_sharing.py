"""Jobs are processes here, as in a run, because a process never waits for its own locks."""

import os
import select
import subprocess
import sys

import pytest
from stubs import H100, T4, fake_smi, rows

from medtokenbudget.hardware.cards import torch_needs
from medtokenbudget.hardware.sharing import capacity, claim
from medtokenbudget.hardware.smi import Card

JOB = """
import os
from medtokenbudget.hardware.cards import survey
from medtokenbudget.hardware.sharing import take, use
use(take(survey().cards, {}))
print(os.environ["CUDA_VISIBLE_DEVICES"])
input()
"""


@pytest.fixture
def start(tmp_path):
    jobs = []

    def job(answer, megabytes, **environment):
        command = [sys.executable, "-uc", JOB.format(megabytes)]
        environment |= {"PATH": fake_smi(tmp_path, answer), "TMPDIR": str(tmp_path)}
        environment |= {"PYTHONPATH": os.pathsep.join(sys.path)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        jobs.append(subprocess.Popen(command, env=environment, **pipes))
        return jobs[-1]

    yield job
    for job in jobs:
        job.kill()
        job.communicate()


def card_of(job):
    return job.stdout.readline().strip()


@pytest.mark.skipif(not torch_needs(), reason="torch was built without CUDA")
def test_jobs_spread_then_share_then_wait_for_a_killed_one(start):
    running = {(job := start(rows(T4, T4), 7000)): card_of(job) for _ in range(4)}
    assert [*running.values()] == ["GPU-0abc", "GPU-1abc", "GPU-0abc", "GPU-1abc"]
    fifth = start(rows(T4, T4), 7000)
    assert not select.select([fifth.stdout], [], [], 0.5)[0]
    [*running][1].kill()
    assert card_of(fifth) == "GPU-1abc"


def test_a_card_that_a_cluster_assigned_is_the_one_that_is_taken(start):
    assert card_of(start(rows(H100, H100), 1, CUDA_VISIBLE_DEVICES="1")) == "GPU-1abc"


@pytest.mark.parametrize(
    ("memory", "mode", "need", "jobs"),
    [
        (81559, "Default", 2800, 28),
        (81559, "Exclusive_Process", 2800, 1),
        (4096, "Default", 9000, 1),
        (0, "Default", 2800, 1),
    ],
)
def test_how_many_jobs_a_card_takes(memory, mode, need, jobs):
    card = Card(0, "GPU-0", "A card", (9, 0), 580, memory, mode)
    assert capacity(card) // claim(card, need) == jobs
