import pandas as pd
import pytest
from typer.testing import CliRunner

from medtokenbudget.cli import app
from medtokenbudget.spreadsheets import read_csv


@pytest.fixture
def tested(wide):
    """The study's own test rows."""
    rows = read_csv(wide.work / "manifest/strict.csv").query("split == 'test'")
    return rows[["image", "label", "lesion_id"]]


def evaluate(wide, rows, folder, *options):
    rows.to_csv(folder / "labels.csv", index=False)
    data = ["--images", wide.root / "data/photos", "--labels", folder / "labels.csv"]
    arguments = ["evaluate", wide.results / "models/lats", *data, "--out", folder / "out", *options]
    return CliRunner().invoke(app, [*map(str, arguments)])


def test_on_the_studys_test_images_it_gives_the_studys_figures(wide, tested, tmp_path):
    outcome = evaluate(wide, tested, tmp_path)
    assert outcome.exit_code == 0, outcome.output
    ours = read_csv(tmp_path / "out/intervals.csv")
    ours = ours[ours["class"].isna()].set_index("measure")
    key = "protocol == 'strict' and method == 'lats' and budget == 0.3 and seed == 42"
    (theirs,) = wide.metrics().query(key).to_dict("records")
    for measure in ("accuracy", "auroc", "brier", "ece", "balanced_accuracy"):
        assert ours["mean"][measure] == pytest.approx(theirs[measure], abs=0.02)
    assert ours["low"]["accuracy"] < ours["mean"]["accuracy"] < ours["high"]["accuracy"]
    assert "Sensitivity" in outcome.output

    before = (tmp_path / "out/predictions.csv").read_bytes()
    assert "out_2" in evaluate(wide, tested[:5], tmp_path).output
    assert (tmp_path / "out/predictions.csv").read_bytes() == before


def test_a_class_that_the_model_lacks_must_be_mapped(wide, tested, tmp_path):
    rows = tested.replace({"label": {"NA": "odd", "Melanoma": "odd"}})
    assert "no class odd" in evaluate(wide, rows, tmp_path).output
    assert "two names around an =" in evaluate(wide, rows, tmp_path, "--class", "odd").output
    assert not (tmp_path / "out").exists()
    evaluate(wide, rows, tmp_path, "--class", "odd=NA", "--class", "odd=Melanoma")
    evaluate(wide, tested, tmp_path)
    joined, apart = (pd.read_csv(tmp_path / out / "predictions.csv") for out in ("out", "out_2"))
    summed = apart["p_NA"] + apart["p_Melanoma"]
    assert joined["p_odd"].to_numpy() == pytest.approx(summed.to_numpy(), abs=2e-4)
