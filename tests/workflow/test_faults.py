"""Faults lose nothing, and leave nothing that passes as finished."""

import os
import re
import shutil
import signal

import pytest

from project import wait_until
from support import Mirror

pytestmark = pytest.mark.slow
ALL = "snakemake --cores 1 all"


def test_killed_three_times_a_run_goes_on_and_ends_with_the_same_bytes(project):
    with Mirror({}) as mirror:
        archive = project.use_miniature_kvasir(mirror.url)
        mirror.files["kvasir-dataset-v2.zip"] = archive
        epochs = {"lats": 30, "baselines": 2}
        project.configure_study(methods=["lats"], protocols=["paper"], epochs=epochs)
        expected = project.from_scratch()
        for folder in (".store", "logs"):
            shutil.rmtree(project.root / folder)

        def has(pattern):
            return lambda: any(file.stat().st_size for file in project.root.glob(pattern))

        mirror.faults.append("stall")
        project.kill(ALL, has(".store/download/*/*.zip"))

        first = project.kill(ALL, lambda: project.logs("extract").count("making") == 2)
        assert 0 < mirror.ranges[-1] < len(archive)

        second = project.kill(ALL, lambda: "epoch 3 of 30" in project.logs("train"))
        assert len(second.costly) == 1
        assert first.costly | second.costly >= {f"extract/view0-shard000{n}" for n in (0, 1)}

        assert project.run(ALL).costly == {"train/paper-lats-42"}
        assert "resuming after epoch" in project.logs("train")
        assert "epoch 3 of 30" not in project.logs("train")
        assert project.differences_from(expected) == []


@pytest.mark.parametrize(
    "damage",
    [lambda content: content[:-100], lambda content: content[:-1] + bytes([content[-1] ^ 1])],
    ids=["truncated", "altered"],
)
def test_a_damaged_shard_is_named_and_made_again(project, damage):
    tokens = project.entry("extract/view0-shard0001") / "tokens.npy"
    original = tokens.read_bytes()
    tokens.write_bytes(damage(original))
    project.configure(budget=0.25)
    outcome = project.run(ALL, fails=True)
    assert f"{tokens.relative_to(project.root)} is truncated or altered" in outcome.output
    assert not outcome.made
    assert project.run(f"{ALL} --until extract").costly == {"extract/view0-shard0001"}
    assert tokens.read_bytes() == original


def test_a_full_disk(project):
    shard = project.entry("extract/view0-shard0001")
    original = (shard / "tokens.npy").read_bytes()
    unfinished = shard.rename(f"{shard}.partial") / "tokens.npy"
    unfinished.unlink()
    unfinished.symlink_to("/dev/full")
    project.configure(budget=0.25)
    assert "the disk is full" in project.run(ALL, fails=True).output
    assert not list(shard.glob("*"))

    unfinished.unlink()
    assert project.run(f"{ALL} --until extract").costly == {"extract/view0-shard0001"}
    assert (shard / "tokens.npy").read_bytes() == original


def test_a_loss_that_is_not_finite(project, reference):
    project.configure(train=project.params["train"] | {"lr": 1e30})
    for _ in range(2):
        assert "is not finite in epoch 1" in project.run(ALL, fails=True).output
    assert len(list(project.root.glob(".store/train/*/model.safetensors"))) == 2
    assert project.differences_from(reference) == []


KILL_WHILE_PUBLISHING = """
import os, shutil

def copy_or_die(source, target, copy=shutil.copy2):
    if str(target).endswith("models/lats/model.json"):
        os.killpg(0, 9)
    copy(source, target)

shutil.copy2 = copy_or_die
"""


def test_killed_while_publishing_every_command_names_the_state(project):
    project.configure(budget=0.5)
    expected = project.from_scratch()
    (project.root / "src/sitecustomize.py").write_text(KILL_WHILE_PUBLISHING)
    project.run(ALL, fails=True)
    (project.root / "src/sitecustomize.py").unlink()
    predict = "mtb predict results/tiny/models/lats data/photos/001.png"
    for command in ("mtb verify", predict, "snakemake tables"):
        assert "results/tiny is unfinished" in project.run(command, fails=True).output
    assert not project.run(ALL).made
    assert project.differences_from(expected) == []


def test_a_second_run_of_the_study_is_refused_until_the_first_has_ended(project):
    with project.start("mtb run --config budget=0.4") as first:
        wait_until(lambda: list(project.root.glob("logs/predict/*-budget-*")))
        os.killpg(first.pid, signal.SIGSTOP)
        try:
            for command in ("mtb run --config budget=0.3", "snakemake tables"):
                assert (
                    "Another run is making results/tiny" in project.run(command, fails=True).output
                )
            project.run("snakemake -n")
        finally:
            os.killpg(first.pid, signal.SIGCONT)
        assert re.search(r"lats +0\.4 ", first.stdout.read())
    assert first.returncode == 0
