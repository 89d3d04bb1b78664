import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from medtokenbudget.evaluation.subgroups import lesion_geometry
from medtokenbudget.spreadsheets import read_csv


def table(project, name, query):
    return read_csv(project.results / f"{name}.csv").query(query)


def test_lesion_geometry_by_hand():
    lesion = np.zeros((2, 4, 4), bool)
    lesion[0, 1:3, 1:3] = lesion[1, 0, :2] = True
    found = lesion_geometry(lesion.reshape(2, 16))
    assert found["size"].tolist() == [4, 2]
    assert found["distance"] == pytest.approx([0, np.hypot(1.5, 1)])


def test_contrasts_are_the_seed_wise_differences(wide):
    keys = ["protocol", "against", "budget", "measure"]
    by_seed = table(wide, "differences", "budget == 0.3").query("measure != 'balanced_accuracy'")
    both = by_seed.merge(
        table(wide, "contrasts", "budget == 0.3 and method == 'lats'"), "left", keys
    )
    assert both["mean_y"].tolist() == pytest.approx(both["mean_x"].tolist(), abs=2e-4)


def test_thirds_part_the_lesions_and_classes_agree_with_each_seeds_figures(wide):
    own = "protocol == 'paper' and method == 'random'"
    strata = table(wide, "strata", own)
    assert strata.query("by != 'seen'").groupby("by")["images"].sum().nunique() == 1
    seen = strata.query("by == 'seen'")
    whole = table(wide, "summary", f"{own} and budget == 0.3")["accuracy"].item()
    assert np.average(seen["accuracy"], weights=seen["images"]) == pytest.approx(whole, abs=1e-3)
    assert strata.query("by == 'size'")["images"].min() >= 2
    means = table(wide, "classes", own).groupby("class")[["retention", "sensitivity"]].mean()
    by_class = strata.query("by == 'class'").set_index("level")["retention"]
    recall = table(wide, "recall", f"{own} and budget == 0.3").set_index("class")["recall"]
    for ours, theirs in ((by_class, means["retention"]), (recall, means["sensitivity"])):
        assert ours.dropna().to_dict() == pytest.approx(theirs.dropna().to_dict(), abs=2e-4)


def test_leakage_is_recall_on_seen_and_unseen_lesions_and_strict_has_none(wide):
    manifest = pd.read_csv(wide.work / "manifest/paper.csv", keep_default_na=False)
    trained = manifest["group"][manifest["split"] == "train"]
    rows = manifest[manifest["split"] == "val"].assign(seen=manifest["group"].isin(trained))
    labels = load_file(wide.work / "manifest/paper.safetensors")["labels"][rows.index]
    predicted = table(wide, "predictions", "protocol == 'paper'")[["lats/42", "lats/43"]]
    rows["hit"] = 100 * (predicted.to_numpy() == labels[:, None]).mean(1)
    found = table(wide, "leakage", "method == 'lats'").set_index("class")
    assert set(found["protocol"]) == {"paper"}
    for (label, seen), own in rows.groupby(["label", "seen"]):
        side = "seen" if seen else "unseen"
        assert found.loc[label, side] == len(own)
        assert found.loc[label, f"recall_{side}"] == pytest.approx(own["hit"].mean(), abs=1e-4)
