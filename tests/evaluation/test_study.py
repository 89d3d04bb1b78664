import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.numpy import load_file
from sklearn.metrics import f1_score

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.spreadsheets import read_csv


def test_saved_metrics_follow_from_the_users_files_and_the_probabilities(wide):
    stored = wide.predictions("lats", "paper")[0.5]
    rows = load_file(wide.work / "manifest/paper.safetensors")["reported"]
    labels = read_csv(wide.root / "data/labels.csv")["label"]
    predicted = np.array(sorted(set(labels)))[stored.probabilities[1].argmax(1)]
    masks = [Image.open(wide.root / f"data/masks/{row:03d}.png").convert("L") for row in rows]
    lesion = np.stack([mask.resize((8, 8), Image.BILINEAR) for mask in masks]).reshape(-1, 64) > 127
    kept = stored.kept[1]

    saved = (
        wide.metrics()
        .set_index(["protocol", "method", "seed", "budget"])
        .loc["paper", "lats", 43, 0.5]
    )
    assert (kept.sum(1) == 32).all()
    assert saved["retention"] == pytest.approx(100 * kept[lesion].mean(), abs=1e-4)
    assert saved["macro_f1"] == pytest.approx(
        100 * f1_score(labels[rows], predicted, average="macro"), abs=1e-4
    )


def test_no_method_keeps_more_than_the_oracle(wide):
    retention = wide.metrics().pivot_table("retention", ["protocol", "seed", "budget"], "method")
    assert not {"tome_post", "cls_probe", "attention_pool"} & set(retention)
    assert retention.drop(columns="no_pruning").max(axis=1).equals(retention["oracle"])


def test_counts(wide):
    totals = pd.read_csv(wide.results / "counts.csv").groupby("protocol").sum()
    assert totals.loc["paper", ["train", "train_masked", "reported"]].tolist() == [51, 10, 13]
    assert totals.at["paper", "reported_seen"] > totals.at["strict", "reported_seen"] == 0


def test_class_names_stay_text_in_a_spreadsheet(wide):
    names = set(pd.read_csv(wide.results / "classes.csv", keep_default_na=False)["class"])
    assert names == {"'=50% & $x_1$ \\input{é}<script>", "NA", "regular", "Melanoma"}


def test_a_method_that_scores_nan_is_refused(tmp_path):
    with pytest.raises(UserError, match="Mine gave scores"):
        Run("paper", "Mine", [42]).write(tmp_path, [1], {"scores": np.full((1, 1, 1, 4), np.nan)})


def test_every_method_has_figures_by_class_that_add_up_to_its_own(wide):
    keys = ["protocol", "method", "seed", "budget"]
    overall = read_csv(wide.results / "metrics.csv")
    by_class = read_csv(wide.results / "classes.csv").groupby(keys)["sensitivity"].mean()
    both = by_class.reset_index().merge(overall, on=keys)
    assert set(both["method"]) == set(overall["method"])
    assert both["sensitivity"].tolist() == pytest.approx(
        both["balanced_accuracy"].tolist(), abs=2e-4
    )
    assert set(read_csv(wide.results / "recall.csv")["method"]) == set(overall["method"])
