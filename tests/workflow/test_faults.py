"""Faults lose nothing, and leave nothing that passes as finished."""

import re
import shutil
import signal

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
        for folder in (".store", "logs", "work/tiny"):
            shutil.rmtree(project.root / folder)

        def has(pattern):
            return lambda: any(file.stat().st_size for file in project.root.glob(pattern))

        mirror.faults.append("stall")
        project.kill(ALL, has(".store/cache/unfinished/*/*.zip"))

        first = project.kill(ALL, lambda: project.logs("extract").count("Started") == 2)
        assert 0 < mirror.ranges[-1] < len(archive)

        second = project.kill(ALL, lambda: "epoch 3 of 30" in project.logs("train"))
        assert len(second.costly) == 1
        assert first.costly | second.costly >= {f"extract/view0-000{n}" for n in (0, 1)}

        other = project.copy(project.root.with_name("other rate"))
        other.configure(train=project.params["train"] | {"lr": 0.01})
        other.kill(ALL, lambda: "epoch 1 of 30" in other.logs("train"))
        assert "resuming" not in other.logs("train")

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
    tokens = project.work / "extract/view0-0001/tokens.npy"
    original = tokens.read_bytes()
    tokens.write_bytes(damage(original))
    project.configure(budget=0.25)
    outcome = project.run(ALL, fails=True)
    assert f"{tokens.relative_to(project.root)} is truncated or altered" in outcome.output
    assert "predict" not in outcome.steps
    assert project.run(ALL).costly == {"extract/view0-0001"}
    assert tokens.read_bytes() == original


def test_a_full_disk(project):
    project.configure(features={"views": 0, "neighbours": "grid"})
    step = "src/medtokenbudget/steps/extract.py"
    full = '    (out / "tokens.npy").symlink_to("/dev/full") if Path("full").exists() else None\n'
    project.edit(step, "    write_shard(", full + "    write_shard(")
    (project.root / "full").touch()
    assert "the disk is full" in project.run(ALL, fails=True).output
    assert not [*project.work.glob("extract/view0-*/receipt.json")][1:]

    for file in [project.root / "full", *project.root.glob(".store/cache/unfinished/*/tokens.npy")]:
        file.unlink()
    assert {"extract/view0-0000", "extract/view0-0001"} <= project.run(ALL).costly


def test_a_loss_that_is_not_finite(project, reference):
    project.configure(train=project.params["train"] | {"lr": 1e30})
    for _ in range(2):
        assert "is not finite in epoch 1" in project.run(ALL, fails=True).output
    assert len(list(project.root.glob(".store/cache/*model.safetensors"))) == 2
    assert project.differences_from(reference) == []


KILL_WHILE_PUBLISHING = """
import os, shutil

def copy_or_die(source, target, copy=shutil.copyfile):
    if str(source).endswith("export/lats/model.json"):
        os.killpg(0, 9)
    copy(source, target)

shutil.copyfile = copy_or_die
"""


def test_killed_while_publishing_every_command_names_the_state(project):
    project.configure(budget=0.5)
    expected = project.from_scratch()
    (project.root / "src/sitecustomize.py").write_text(KILL_WHILE_PUBLISHING)
    project.run(ALL, fails=True, warm=False)
    (project.root / "src/sitecustomize.py").unlink()
    predict = "mtb predict results/tiny/models/lats data/photos/001.png"
    for command in ("mtb verify", predict, "snakemake tables"):
        assert "results/tiny is unfinished" in project.run(command, fails=True).output
    assert not project.run(ALL).made
    assert project.differences_from(expected) == []


def test_a_second_run_is_refused_while_the_first_goes_on(project):
    with project.paused_at("predict", "mtb run --config budget=0.4") as first:
        for command in ("mtb run --config budget=0.3", "snakemake tables"):
            assert "Another run" in project.run(command, fails=True).output
        project.run("snakemake -n")
    assert first.returncode == 0
    assert re.search(r"lats +0\.4 ", first.output)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["kill", "kill -9"])
def test_a_killed_run_takes_its_jobs_along_and_the_next_is_not_refused(project, reference, how):
    with project.paused_at("predict", "mtb run --cores 1 --config budget=0.45") as first:
        first.send_signal(how)
        first.wait(30)
        assert not project.run(ALL).costly
    assert project.differences_from(reference) == []


def test_settings_edited_while_jobs_are_queued_reach_none_of_them(project):
    train = project.params["train"]
    project.configure(train=train | {"lr": 0.01})
    expected = project.from_scratch()
    with project.paused_at("train") as run:
        project.configure(train=train)  # whose models are in the store
        # A cluster's node reads the Snakefile again.
        as_job = {"MEDTOKENBUDGET_RUN": (project.root / "work/.plan/run").read_text()}
        model = "work/tiny/train/strict-lats-42/model.safetensors"
        assert "will be written" in project.run(f"snakemake -n --force {model}", **as_job).output
        assert "will be obtained from" in project.run(f"snakemake -n --force {model}").output
    assert run.returncode == 0
    assert project.differences_from(expected) == []
    late = project.run("snakemake -n", fails=True, MEDTOKENBUDGET_RUN="an earlier run's")
    assert "Another run has begun since" in late.output


@pytest.mark.parametrize(
    ("rule", "file", "old", "new"),
    [
        ("train", "src/medtokenbudget/training/trainer.py", "import logging", "import logging, os"),
        ("manifest", "data/labels.csv", "\n001,regular,", "\n001,ragged,"),
    ],
)
def test_code_or_data_edited_while_a_job_is_queued_stops_it(project, rule, file, old, new):
    project.configure_study(shown_masks=5)
    with project.paused_at(rule) as run:
        project.edit(file, old, new)
    assert "changed after this run began" in run.output
    project.edit(file, new, old)
    assert rule in project.run(ALL).steps


def test_an_image_edited_while_its_shard_is_queued_is_not_stored_as_the_old_one(project):
    project.configure(features={"views": 0, "neighbours": "grid"})
    photos = project.root / "data/photos"
    with project.paused_at("extract") as run:
        for name in ("001.png", "040.png"):
            shutil.copy(photos / "000.png", photos / name)
    assert "changed during the run" in run.output
    assert len([*project.root.glob(".store/cache/*tokens.npy")]) == 2
