"""DVC as the front door."""

import json
import re
import shutil
import time

import pytest

from project import TAIL

pytestmark = pytest.mark.slow
METRICS = "metrics.json"
TRAINING = {"train", "predict"} | TAIL
LOSSES = "src/medtokenbudget/methods/after/lats.py"


@pytest.fixture(scope="module")
def locked(reference, tmp_path_factory):
    """A fresh clone after `dvc repro`, with dvc.lock committed."""
    clone = reference.clone(tmp_path_factory.mktemp("locked") / "clone")
    clone.first_run = clone.run("dvc repro")
    return clone.commit()


@pytest.fixture
def tracked(locked, tmp_path):
    return locked.copy(tmp_path / "copy")


def headline(project):
    return json.loads((project.results / "metrics.json").read_text())


def differences_but_pictures(project, other):
    """Neither git nor DVC holds the figures that show images."""
    return [
        name for name in project.differences_from(other) if not re.search("figure3|pictures", name)
    ]


def recorded(project, name):
    """The metrics that `dvc exp show` lists for an experiment."""
    shown = json.loads(project.run("dvc exp show --json").output)
    experiments = [rev for group in shown[1]["experiments"] for rev in group["revs"]]
    metrics = next(rev for rev in experiments if rev["name"] == name)["data"]["metrics"]
    return metrics[METRICS]["data"]


def test_dvc_and_then_snakemake(locked, tracked, reference):
    assert locked.first_run.made == reference.first_run.made
    assert locked.differences_from(reference) == []
    assert not tracked.run("snakemake --cores 8 all").made
    assert "up to date" in tracked.run("dvc status models").output
    assert locked.first_run.output.count(f"Report: {locked.results}") == 1
    assert "WARNING" not in locked.first_run.output
    assert not (locked.root / "results/other").exists()


def test_snakemake_and_then_dvc(project, locked):
    assert not project.run("dvc repro").made
    for name in ("dvc.lock", "results/dvc.lock", "models.dvc"):
        assert (project.root / name).read_text() == (locked.root / name).read_text()


def test_budget_experiments_run_at_most_the_tail(tracked, reference):
    assert not tracked.run("dvc exp run -S budget=0.3").made
    assert tracked.run("dvc exp run -n quarter -S budget=0.25").steps == TAIL | {"predict"}
    quarter = tracked.from_scratch()
    assert tracked.differences_from(quarter) == []

    change = json.loads(tracked.run(f"dvc metrics diff --json --targets {METRICS}").output)[METRICS]
    old, new = (headline(run)["strict"]["random"]["retention"] for run in (reference, quarter))
    assert change["strict.random.retention"] == {"old": old, "new": new, "diff": new - old}
    (plot,) = json.loads(tracked.run("dvc plots diff --json").output)["data"]["retention"]
    points = {(p["rev"], p["method"], p["budget"]) for p in plot["content"]["data"]["values"]}
    assert {("workspace", "lats", "0.25"), ("HEAD", "random", "0.3")} <= points

    assert tracked.run("dvc exp run -S budget=0.3").steps == TAIL
    assert tracked.differences_from(reference) == []
    assert recorded(tracked, "quarter") == headline(quarter)

    tracked.run("dvc exp apply quarter")
    assert differences_but_pictures(tracked, quarter) == []
    assert tracked.run("snakemake --cores 2 all").steps == TAIL
    assert tracked.differences_from(quarter) == []


def test_a_new_rate_trains_again(tracked, reference):
    assert tracked.run("dvc exp run -S train.lr=1e-05").steps == TRAINING
    assert headline(tracked) != headline(reference)
    assert tracked.differences_from(tracked.from_scratch()) == []


def test_another_study_and_back(tracked, reference):
    assert tracked.run("dvc exp run -S study=other").steps == reference.first_run.steps
    assert tracked.differences_from(tracked.from_scratch()) == []
    assert not tracked.run("dvc exp run -S study=tiny").made
    assert tracked.differences_from(reference) == []


def test_a_temporary_experiment_shares_the_store_and_leaves_the_workspace(tracked, reference):
    outcome = tracked.run("dvc exp run --temp -n slow -S train.lr=1e-05")
    assert "strict-lats-42" in outcome.output
    assert not outcome.made
    assert tracked.is_clean()
    assert tracked.differences_from(reference) == []
    tracked.configure(train=tracked.params["train"] | {"lr": 1e-5})
    assert tracked.run("snakemake --cores 2 all").steps == TAIL
    assert recorded(tracked, "slow") == headline(tracked) != headline(reference)


def test_a_queued_experiment_runs_its_own_source(tracked, reference):
    tracked.edit(LOSSES, "return (per_image", "return -(per_image")
    expected = tracked.from_scratch()
    tracked.run("dvc exp run --queue -n edited")
    tracked.run(f"git checkout -q {LOSSES}")
    try:
        tracked.run("dvc queue start")
        deadline = time.monotonic() + 600
        while "Success" not in (status := tracked.run("dvc queue status").output):
            assert "Failed" not in status
            assert time.monotonic() < deadline
            time.sleep(10)
    finally:
        tracked.run("dvc queue stop --kill")
    assert recorded(tracked, "edited") == headline(expected) != headline(reference)

    tracked.run("dvc exp apply edited")
    assert tracked.run("snakemake --cores 2 all").steps == TAIL
    assert tracked.differences_from(expected) == []


def test_a_pull_brings_results_and_models(tracked, reference, tmp_path):
    tracked.run(f"dvc remote add -d local {tmp_path / 'remote'}")
    tracked.commit().run("dvc push")
    clone = tracked.clone(tmp_path / "clone")
    clone.run("dvc pull")
    assert "per-image probabilities; 0 differ" in clone.run("mtb verify").output
    assert differences_but_pictures(clone, reference) == []


def test_dvc_spares_users_files_and_restores_the_models(project):
    """The results are not committed, and DVC has not seen them yet."""
    shutil.copytree(project.results / "models/lats", project.results / "models/lats-backup")
    names = ["models/lats/model.onnx", "models/NOTES", "artifacts/train/mine.csv", "mine.csv"]
    for name in names:
        (project.results / name).write_text("mine")
    files = [*project.results.glob("models/lats-backup/*"), *(project.results / n for n in names)]
    mine = {file: file.read_bytes() for file in files}
    card = project.results / "models/lats/model.json"

    project.run("dvc exp run -n first")
    assert "Replaced, and kept in" in project.run("dvc exp run -S budget=0.5").output
    project.run("dvc exp apply first")
    assert json.loads(card.read_text())["budget"] == 0.3
    project.run("dvc exp run -S study=other")
    project.run("dvc checkout")
    assert {file: file.read_bytes() for file in files} == mine
    assert not any("model-history" in name for name in project.staged())


def test_a_stage_on_a_users_own_data_must_always_run(tracked):
    tracked.edit("data/labels.csv", "\n001,regular,", "\n001,reddish,", keep_time=True)
    assert tracked.run("dvc repro").steps == {"manifest"} | TRAINING
    tracked.edit("results/dvc.yaml", "always_changed: true", "always_changed: false")
    assert "Set always_changed" in tracked.run("dvc repro --force", fails=True).output
