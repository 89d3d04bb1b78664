import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation import frontier
from medtokenbudget.evaluation.checksums import vouch
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.pipeline.deployment import checked_recommendation
from medtokenbudget.pipeline.store import CACHE_VARIABLE
from medtokenbudget.report.outcome import advice
from medtokenbudget.result_files import RECORD
from medtokenbudget.spreadsheets import read_csv, write_csv

ROWS = np.arange(200)
# Milliseconds, and how many validation and test images are wrong.
MODELS = {("big", "torch"): (100, 10, 60), ("big", "int8"): (50, 12, 60)}
MODELS |= {("small", "torch"): (20, 61, 0), ("small", "int8"): (10, 60, 0)}
MODELS |= {("tiny", "torch"): (5, 62, 0)}


def recommend(*arguments):
    yield from advice(*checked_recommendation(*arguments))


@pytest.fixture
def results(reference, tmp_path, monkeypatch):
    """With a frontier on which the test images favour other models than the validation images."""
    monkeypatch.setenv(CACHE_VARIABLE, "")  # which the check of the data sets
    labels = ROWS % 2
    manifest = pd.DataFrame({"label": np.array(["a", "b"])[labels], "group": ROWS, "row": ROWS})
    targets = Targets(labels, ROWS < 0, ROWS < 0, ROWS, ROWS, ROWS)
    truth = Truth(manifest, [targets], np.zeros((len(ROWS), 1), bool), ["a", "b"])
    val, test = (
        {key: np.eye(2)[labels ^ (own[part] > ROWS)] for key, own in MODELS.items()}
        for part in (1, 2)
    )
    table = frontier.scores(val, truth, "val_").merge(frontier.scores(test, truth))
    table["milliseconds"] = [own[0] for own in MODELS.values()]
    table = table.assign(speed_up=100 / table["milliseconds"], hardware="A CPU", threads=1)
    record = shutil.copy(reference.results / "provenance.json", tmp_path)
    digest = read_provenance(tmp_path / record)["models"]
    write_csv(table.assign(models=digest), tmp_path / "frontier.csv")
    write_csv(frontier.leads(table, val, truth), tmp_path / "frontier_leads.csv")
    for name, _ in MODELS:
        (tmp_path / "models" / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "models" / name / "model.safetensors").write_text(name)
    vouch(tmp_path / RECORD, [*tmp_path.rglob("*.*")])
    return tmp_path


def test_the_choice_is_by_validation_images_and_the_figures_are_the_test_images(results):
    chosen, tested = "\n".join(recommend(results)).split("On the test images")
    assert "Recommended: big (ONNX in int8, 50 ms)" in chosen
    assert "macro F1 there is 94.0 [" in chosen
    assert "The best, big (torch in fp32, 100 ms), leads it by +1.0 [" in chosen
    assert "70.0 [" in tested
    assert tested.endswith("models/big big.onnx --int8")


def test_within_a_limit_the_fastest_within_noise_is_taken(results):
    said = "\n".join(recommend(results, 20))
    assert "Recommended: tiny (torch in fp32, 5 ms), 20.0 times as fast" in said
    assert "within 20 ms" in said
    assert "The best, small (ONNX in int8, 10 ms)" in said
    assert "mtb export" not in said  # it has only its row in torch
    assert "It has the best macro F1" in "\n".join(recommend(results, 9))


def test_a_model_that_ranks_images_worse_is_not_within_noise(results):
    rows, leads = (read_csv(results / f"{name}.csv") for name in ("frontier", "frontier_leads"))
    assert frontier.choose(rows, leads).row["runtime"] == "int8"
    assert frontier.choose(rows, leads.assign(auroc_low=0.1)).row["runtime"] == "torch"


@pytest.mark.parametrize(("milliseconds", "runtime"), [(52, "torch"), (53, "int8")])
def test_of_two_equally_fast_models_the_better_is_taken(results, milliseconds, runtime):
    rows, leads = (read_csv(results / f"{name}.csv") for name in ("frontier", "frontier_leads"))
    rows.loc[0, "milliseconds"] = milliseconds
    assert frontier.choose(rows, leads).row["runtime"] == runtime


def test_naming_a_class_that_validation_lacks_is_one_mistake(reference, tmp_path):
    manifest = shutil.copytree(reference.work / "manifest", tmp_path / "manifest")
    targets = Targets.load(file := manifest / "strict.safetensors")
    replace(targets, val=targets.val[targets.labels[targets.val] > 0]).save(file)
    truth = frontier.truth_of(manifest, "val")
    called = np.r_[0, truth.labels[1:]]
    found = frontier.scores({("a", "torch"): np.eye(len(truth.classes))[called]}, truth)
    expected = f1_score(truth.labels, called, labels=np.unique(truth.labels), average="macro")
    assert found["macro_f1"].item() == pytest.approx(100 * expected)


@pytest.mark.parametrize(
    "name",
    ["models/big/model.safetensors", "frontier.csv", "frontier_leads.csv", "provenance.json"],
)
def test_no_figure_is_quoted_beside_a_file_of_another_run(results, name):
    with (results / name).open("a") as file:
        file.write("\n")
    with pytest.raises(UserError, match=f"{name} was edited, is damaged, or is from another run"):
        next(recommend(results))


def test_only_the_chosen_model_must_be_there_unless_a_clone_has_none(results):
    shutil.rmtree(results / "models/tiny")
    assert "for one image" in next(recommend(results))
    with pytest.raises(UserError, match=r"tiny/model\.safetensors is missing"):
        next(recommend(results, 10))
    shutil.rmtree(results / "models")
    assert next(recommend(results, 10))


def test_when_nothing_fits_the_fastest_is_named(results):
    with pytest.raises(UserError, match=r"Nothing fits in 4 ms. The fastest is tiny .*5 ms"):
        list(recommend(results, 4))
