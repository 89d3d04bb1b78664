import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from medtokenbudget import hardware
from medtokenbudget.cli import app
from medtokenbudget.cli.choices import choose_settings
from medtokenbudget.evaluation.provenance import find_results
from medtokenbudget.methods.registry import ACCELERATORS

from support import ROOT, real_data, save_own_data


def mtb(*arguments, fails=False):
    result = CliRunner().invoke(
        app, [str(argument) for argument in arguments], catch_exceptions=False
    )
    assert result.exit_code == fails, result.output
    return result.output


@pytest.fixture
def results(wide, tmp_path):
    return shutil.copytree(wide.results, tmp_path / "results/tiny")


def tamper(file, column, row=3):
    table = pd.read_csv(file, dtype=str, keep_default_na=False)
    row = table.index[(table[column] != "") & (table.index >= row)][0]
    table.loc[row, column] = str((int(float(table.loc[row, column])) + 1) % 4)
    table.to_csv(file, index=False)


def test_inspect_counts_and_writes_the_manifest(tmp_path):
    save_own_data(tmp_path, 60)
    (tmp_path / "masks/000.png").unlink()
    data = ["--labels", tmp_path / "labels.csv", "--masks", tmp_path / "masks"]
    output = mtb("inspect", *data, "--protocol", "paper", "--out", tmp_path / "out.csv")
    assert "59 with a mask" in output
    assert "of 12 val images share a group with training" in output
    assert (tmp_path / "out.csv").read_text().startswith("image,label,group,split,has_mask")
    assert "would overwrite" in mtb("inspect", *data, "--out", tmp_path / "labels.csv", fails=True)

    (tmp_path / "photos/004.png").unlink()
    assert "missing: 004" in mtb("inspect", *data, "--images", tmp_path / "photos", fails=True)


def test_inspect_rules_leakage_out_only_where_it_has_ids(tmp_path):
    save_own_data(tmp_path, 60)
    labels = tmp_path / "labels.csv"
    assert "Leakage: 0 of" in mtb("inspect", "--labels", labels)
    pd.read_csv(labels).drop(columns="lesion_id").to_csv(labels, index=False)
    output = mtb("inspect", "--labels", labels)
    assert "Leakage: 0" not in output
    assert "not ruled out: 60 images have no lesion or patient id" in output


def test_a_second_table_does_not_replace_the_first():
    assert "takes one table" in mtb("inspect", "--labels", "a.csv", "--labels", "b.csv", fails=True)


def test_a_mask_layout_reaches_the_study(tmp_path):
    save_own_data(tmp_path, 60)
    shutil.copytree(tmp_path / "masks", tmp_path / "all/drawn")
    shutil.copytree(tmp_path / "photos", tmp_path / "all/overlays")
    data = ["--images", tmp_path / "photos", "--labels", tmp_path / "labels.csv"]
    data += ["--masks", tmp_path / "all"]
    assert "--mask-layout" in mtb("inspect", *data, fails=True)
    assert "60 with a mask" in mtb("init", tmp_path / "study", *data, "--mask-layout", "drawn/*")
    assert 'mask_layout: "drawn/*"' in (tmp_path / "study/params.yaml").read_text()


def test_inspect_needs_something_to_read(tmp_path):
    assert "Give a label table" in mtb("inspect", fails=True)
    assert "nothing.csv" in mtb("inspect", "--labels", tmp_path / "nothing.csv", fails=True)


def test_verify_names_the_figure_that_differs(results, tmp_path):
    assert "from per-image probabilities; 0 differ" in mtb("verify", tmp_path)
    tamper(results / "metrics.csv", "retention", row=7)
    first = pd.read_csv(results / "metrics.csv").query("method == 'tome'").index[0]
    tamper(results / "metrics.csv", "spread", row=first)
    output = mtb("verify", results, fails=True)
    assert "3 differ" in output  # the file, and the two figures in it
    assert "method tome, seed 42, budget 0.3: spread is" in output
    assert "metrics.csv, protocol paper, method random, seed 42, budget 0.5: retention is" in output


def test_verify_checks_the_headline_with_only_what_git_holds(results, wide):
    shutil.rmtree(results / "artifacts")
    labels = ["--labels", wide.root / "data/labels.csv"]
    assert "saved tables alone" in mtb("verify", results)
    assert "the committed probabilities; 0 differ" in mtb("verify", results, *labels)
    cells = [("metrics.csv", "macro_f1"), ("summary.csv", "accuracy_sd")]
    for file, column in [*cells, ("differences.csv", "low"), ("metrics.csv", "accuracy")]:
        tamper(results / file, column)
        assert f"{file}, protocol " in mtb("verify", results, *labels, fails=True)
        output = mtb("verify", results, fails=True)
        assert f"{file}, protocol " in output
        assert f"{file} was edited" in output
        shutil.copy(wide.results / file, results)


def test_every_committed_study_verifies():
    assert "not checked" not in mtb("verify", ROOT)


def test_verify_notices_changed_predictions_and_other_labels(results, wide):
    table = pd.read_csv(results / "predictions.csv")
    table.assign(**{"lats/42": 0}).to_csv(results / "predictions.csv", index=False)
    output = mtb("verify", results, "--labels", wide.root / "data/labels.csv", fails=True)
    assert "method lats, seed 42: accuracy is" in output
    assert "not its label file" in mtb(
        "verify", results, "--labels", results / "counts.csv", fails=True
    )


def test_the_committed_results_follow_from_their_predictions():
    labels = real_data() / "ISIC_2019_Training_GroundTruth.csv"
    assert ROOT / "results/ham10000" in find_results(ROOT)
    assert "0 differ" in mtb("verify", ROOT / "results/ham10000", "--labels", labels)


def test_bench_names_the_hardware_and_every_method():
    small = ["--architecture", "vit_tiny_patch16_224", "--image-size", 64, "--batch", 2]
    output = mtb("bench", *small, "--repeats", 1)
    assert all(name in output for name in (hardware.describe(), "vanilla", *ACCELERATORS))
    assert "resnet18 is not" in mtb("bench", "--architecture", "resnet18", fails=True)


@pytest.mark.parametrize(
    ("sizes", "batch_size", "weighting"), [((140, 140), 16, 0), ((5000, 500), 64, 0.5)]
)
def test_init_suits_the_training_to_the_size_and_balance_of_the_data(sizes, batch_size, weighting):
    manifest = pd.DataFrame({"label": ["a"] * sizes[0] + ["b"] * sizes[1], "split": "train"})
    chosen = choose_settings(manifest[[]].assign(mask="m"), manifest.assign(group=0), False)
    assert (chosen["batch_size"], chosen["class_weighting"]) == (batch_size, weighting)
