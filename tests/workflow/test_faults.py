"""Faults lose nothing, and leave nothing that passes as finished."""

import shutil
import time

import pytest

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
        shutil.rmtree(project.root / ".store")

        def download_has_begun(line):
            deadline = time.monotonic() + 60
            while "making download" in line and time.monotonic() < deadline:
                if any(f.stat().st_size for f in project.root.glob(".store/download/*/*.zip")):
                    return True
                time.sleep(0.05)
            return False

        mirror.faults.append("stall")
        project.kill(ALL, download_has_begun)

        shards = []

        def second_shard_has_begun(line):
            shards.extend(line.split()[-1:] if "making extract" in line else [])
            return len(shards) == 2

        project.kill(ALL, second_shard_has_begun)
        assert 0 < mirror.ranges[-1] < len(archive)

        outcome = project.kill(ALL, lambda line: "epoch 3 of 30" in line)
        assert outcome.costly == {shards[1].rpartition("-")[0], "train/paper-lats-42"}

        outcome = project.run(ALL)
        assert outcome.costly == {"train/paper-lats-42"}
        assert "resuming after epoch" in outcome.output
        assert "epoch 3 of 30" not in outcome.output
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
    assert f"{tokens} is truncated or altered" in outcome.output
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
    assert not shard.exists()

    unfinished.unlink()
    assert project.run(f"{ALL} --until extract").costly == {"extract/view0-shard0001"}
    assert (shard / "tokens.npy").read_bytes() == original


def test_a_loss_that_is_not_finite(project, reference):
    project.configure(train=project.params["train"] | {"lr": 1e30})
    for _ in range(2):
        assert "is not finite in epoch 1" in project.run(ALL, fails=True).output
    assert len(list(project.root.glob(".store/train/*/model.safetensors"))) == 2
    assert project.differences_from(reference) == []
