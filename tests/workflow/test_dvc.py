"""DVC as the front door."""

import json
import re
import shutil
import time

import pytest

from project import TAIL, TINY
from support import save_the_manuals_methods

pytestmark = pytest.mark.slow
METRICS = "results/tiny/artifacts/results/metrics.json"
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


def recorded(project, name):
    """The metrics that `dvc exp show` lists for an experiment."""
    shown = json.loads(project.run("dvc exp show --json").output)
    experiments = [rev for group in shown[1]["experiments"] for rev in group["revs"]]
    metrics = next(rev for rev in experiments if rev["name"] == name)["data"]["metrics"]
    return metrics[METRICS.replace("tiny", project.params["study"])]["data"]


def test_dvc_and_then_snakemake(locked, tracked, reference):
    assert locked.first_run.made == reference.first_run.made
    assert locked.differences_from(reference) == []
    assert "Nothing to be done" in tracked.run("snakemake --cores 8 all").output
    assert "up to date" in tracked.run("dvc status").output
    assert f"Report: {locked.results}" in locked.first_run.output
    assert "WARNING" not in locked.first_run.output
    edges = re.findall(r'"(\w+)" -> "(\w+)"', tracked.run("dvc dag --dot").output)
    assert set(edges) == {("data", "models"), ("data", "report"), ("models", "report")}


def test_snakemake_and_then_dvc(project, locked):
    assert not project.run("dvc repro").made
    assert (project.root / "dvc.lock").read_text() == (locked.root / "dvc.lock").read_text()


def test_budget_experiments_run_at_most_the_tail(tracked, reference):
    assert not tracked.run("dvc exp run -S budget=0.3").made
    assert tracked.run("dvc exp run -n quarter -S budget=0.25").steps == TAIL
    quarter = tracked.from_scratch()
    assert tracked.differences_from(quarter) == []

    change = json.loads(tracked.run("dvc metrics diff --json").output)[METRICS]
    old, new = (headline(run)["strict"]["random"]["retention"] for run in (reference, quarter))
    assert change["strict.random.retention"] == {"old": old, "new": new, "diff": new - old}
    (plot,) = json.loads(tracked.run("dvc plots diff --json").output)["data"]["retention"]
    points = {(p["rev"], p["method"], p["budget"]) for p in plot["content"]["data"]["values"]}
    assert {("workspace", "lats", "0.25"), ("HEAD", "random", "0.3")} <= points

    assert not tracked.run("dvc exp run -S budget=0.3").made
    assert tracked.differences_from(reference) == []
    assert recorded(tracked, "quarter") == headline(quarter)

    tracked.run("dvc exp apply quarter")
    assert not tracked.run("snakemake --cores 2 all").made
    assert tracked.differences_from(quarter) == []


def test_a_new_rate_trains_again(tracked, reference):
    assert tracked.run("dvc exp run -S train.lr=1e-05").steps == {"train"} | TAIL
    assert headline(tracked) != headline(reference)
    assert tracked.differences_from(tracked.from_scratch()) == []


def test_another_study_and_back(tracked, reference):
    assert tracked.run("dvc exp run -S study=other").steps == reference.first_run.steps
    assert tracked.differences_from(tracked.from_scratch()) == []
    assert not tracked.run("dvc exp run -S study=tiny").made
    assert tracked.differences_from(reference) == []


def test_a_temporary_experiment_shares_the_store_and_leaves_the_workspace(tracked, reference):
    outcome = tracked.run("dvc exp run --temp -n slow -S train.lr=1e-05")
    assert outcome.steps == {"train"} | TAIL
    assert tracked.is_clean()
    assert tracked.differences_from(reference) == []
    tracked.configure(train=tracked.params["train"] | {"lr": 1e-5})
    assert recorded(tracked, "slow") == headline(tracked.from_scratch()) != headline(reference)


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
    trained = re.findall(r"\] Training (\w+)", tracked.run("dvc queue logs edited").output)
    assert trained == ["lats"]
    assert recorded(tracked, "edited") == headline(expected) != headline(reference)

    tracked.run("dvc exp apply edited")
    assert not tracked.run("snakemake --cores 2 all").made
    assert tracked.differences_from(expected) == []


def test_pulled_models_are_not_trained_again(tracked, reference, tmp_path):
    tracked.run(f"dvc remote add -d local {tmp_path / 'remote'}")
    tracked.commit().run("dvc push")
    clone = tracked.clone(tmp_path / "clone")
    clone.run("dvc pull")
    clone.run("mtb verify")
    assert clone.run("snakemake --cores 2 all").steps == TAIL - {"predict"}
    assert clone.differences_from(reference) == []

    shutil.rmtree(clone.root / ".store")
    outcome = clone.run("snakemake --cores 2 all --config budget=0.25")
    assert outcome.steps == {"extract"} | TAIL
    assert not [job for job in outcome.jobs if "Training" in job]


def test_a_pulled_candidate_is_not_fine_tuned_again(mixed, tmp_path):
    project = mixed.copy(tmp_path / "copy")
    project.run("dvc repro")
    project.run(f"dvc remote add -d local {tmp_path / 'remote'}")
    project.commit().run("dvc push")
    clone = project.clone(tmp_path / "clone")
    clone.run("dvc pull")
    assert not {"fine_tune", "infer"} & clone.run("snakemake --cores 2 all").steps
    assert clone.differences_from(mixed) == []


def test_own_data_that_dvc_would_not_watch_is_refused(tracked):
    tracked.edit("dvc.yaml", "      - data\n", "")
    assert "Add data/photos to `deps`" in tracked.run("dvc repro --force", fails=True).output
    tracked.run("git checkout -q dvc.yaml")
    tracked.configure_study(methods=save_the_manuals_methods(tracked.root)[-1:])
    assert "outlier.py to `deps` of the stage models" in tracked.run("dvc repro", fails=True).output


def test_the_demo_is_marked_synthetic_and_stays_out_of_git(tracked):
    tracked.configure(study="demo")
    small = {key: TINY[key] for key in ("backbone", "image_size", "epochs")}
    tracked.configure_study(**small, revision=None, synthetic_images=60, methods=["centre"])
    tracked.commit().run("dvc exp run -n demo -S budget=0.3")
    changed = tracked.run("git status --porcelain").output
    assert {line[3:] for line in changed.splitlines()} <= {"dvc.lock", "params.yaml"}
    assert recorded(tracked, "demo") == headline(tracked)
    assert headline(tracked)["origin"] == "synthetic"
    assert all("SYNTHETIC" in file.read_text() for file in tracked.generated.glob("*.tex"))
