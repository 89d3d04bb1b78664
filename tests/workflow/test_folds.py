"""Cross-validation and external sets, in the real graph."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

from medtokenbudget.serving.batch import predict_files
from medtokenbudget.spreadsheets import read_csv

from project import CANDIDATES

pytestmark = pytest.mark.slow


def fitted(project, fold):
    """The bytes of every model, classifier, scorer and search for priors of a fold."""
    steps = {"train": "model", "probe": "probe", "scorer": "scorer", "tune": "trials"}
    steps["fine_tune"] = "model"
    found = {}
    for step, name in steps.items():
        for file in project.work.glob(f"{step}/*-fold{fold}/{name}.*"):
            found[step, file.parent.name] = file.read_bytes()
    assert {step for step, _ in found} == set(steps)
    return found


def test_every_group_is_tested_once_and_the_predictions_are_pooled(folded):
    manifest = read_csv(folded.work / "manifest/strict.csv")
    assert (manifest.groupby("group")["fold"].nunique() == 1).all()
    predicted = read_csv(folded.results / "predictions.csv").query("protocol == 'strict'")
    assert sorted(predicted["row"]) == list(range(64))
    labels = manifest.set_index("row")["label"].astype("category").cat.codes[predicted["row"]]
    saved = folded.metrics().query("protocol == 'strict' and budget == 0.3")
    accuracy = saved.set_index(["method", "seed"]).at[("lats", 43), "accuracy"]
    assert accuracy == pytest.approx(100 * (predicted["lats/43"] == labels.to_numpy()).mean())
    assert set(read_csv(folded.results / "training.csv")["fold"]) == {1, 2}
    assert "0 differ" in folded.run("mtb verify").output
    assert "0 differ" in folded.run("mtb verify --labels data/labels.csv").output


def test_nothing_of_a_tested_group_reaches_what_it_is_tested_on(folded, tmp_path):
    """With other images and masks in its groups and the external set, a fold learns the same."""
    project = folded.copy(tmp_path / "changed")
    manifest = read_csv(project.work / "manifest/strict.csv")
    tested = manifest["file"][manifest["fold"] == 2]
    files = [project.root / "data" / kind / name for kind in ("photos", "masks") for name in tested]
    for file in [*files, *project.root.glob("elsewhere/photos/*")]:
        image = Image.open(file)
        image = ImageOps.invert(image) if file.parent.name == "photos" else image
        Image.fromarray(np.roll(image, 20, axis=1)).save(file)
    changed = project.from_scratch()
    assert fitted(changed, 2) == fitted(folded, 2)
    before, after = fitted(folded, 1), fitted(changed, 1)  # which learns from those groups
    assert {step for (step, name) in before if before[step, name] != after[step, name]} >= {
        "train",
        "probe",
        "scorer",
        "fine_tune",
    }


@pytest.mark.parametrize("method", ["lats", "spatial_tome", "lats_zoom", "tuned_zoom"])
def test_an_external_set_is_scored_by_the_exported_model_in_its_own_classes(
    folded, method, tmp_path
):
    (file,) = folded.results.glob(f"artifacts/results/probabilities/*external-clinic*{method}.csv")
    listed = read_csv(file).query("seed == 42")
    photos = [folded.root / f"elsewhere/photos/{name}.png" for name in listed["image"]]
    own = pd.read_csv(predict_files(folded.results / "models" / method, photos, tmp_path, None))
    joined = own["p_ragged"] + own["p_reddish"]
    assert listed["p_odd"].to_numpy() == pytest.approx(joined.to_numpy(), abs=1e-3)
    assert len(listed) == 15


def test_the_report_has_the_external_set_and_the_unexplored_groups(folded):
    report = (folded.generated / "report.tex").read_text()
    assert "clinic" in report
    assert "1 by name" in report
    everywhere, unexplored = (
        read_csv(folded.results / name).query("method == 'lats_zoom' and protocol == 'strict'")
        for name in ("contrasts.csv", "unexplored.csv")
    )
    assert everywhere["measure"].tolist() == unexplored["measure"].tolist()
    assert everywhere["mean"].tolist() != unexplored["mean"].tolist()


def test_a_model_for_the_frontier_alone_is_trained_once(folded, tmp_path):
    project = folded.copy(tmp_path / "copy")
    once = {"once": CANDIDATES["tuned_short"] | {"steps": 4, "frontier_only": True}}
    study = {"methods": ["vanilla"], "tune_priors": False, "frontier": None, "timed": ["frontier"]}
    project.configure_study(**study, fine_tuning=once)
    made = project.run("snakemake --cores 2 all").made
    assert {name for name in made if "fine_tune" in name} == {"fine_tune/once-42-fold1"}
    assert set(project.metrics()["method"]) == {"vanilla"}
    assert "fine-tuned for 4 steps" in (project.results / "report.html").read_text()
    measures = read_csv(project.results / "frontier_measures.csv").query("runtime == 'torch'")
    overall = measures[measures["by"].isna() & measures["class"].isna()]
    for test_set in ("test", "external-clinic"):
        means = overall[overall["test_set"] == test_set].set_index(["model", "measure"])["mean"]
        lead = means["once", "accuracy"] - means["vanilla", "accuracy"]
        assert means["once", "accuracy_lead"] == pytest.approx(lead, abs=1e-3)
    assert "0 differ" in project.run("mtb verify").output
