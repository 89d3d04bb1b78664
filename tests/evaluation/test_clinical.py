from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation import calibration, clinical, contrasts, frontier
from medtokenbudget.evaluation.bootstrap import Bootstrap
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.methods.registry import METHODS

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=200)
PROBABILITIES = softmax(np.eye(3)[LABELS] + RANDOM.normal(size=(200, 3)).round(), axis=1)


def truth(labels=LABELS, groups=None):
    bootstrap = Bootstrap(np.arange(len(labels)) if groups is None else groups, 300)
    return SimpleNamespace(labels=labels, classes=["a", "b", "c"], bootstrap=bootstrap)


def by_class(probabilities, known):
    rows = clinical.intervals(probabilities[None], {}, known)
    return pd.DataFrame(rows).set_index(["class", "measure"])


def test_measures_by_class_are_scikit_learns():
    found, own, called = by_class(PROBABILITIES, truth()), LABELS == 1, PROBABILITIES.argmax(1) == 1
    expected = {
        "sensitivity": metrics.recall_score(own, called),
        "specificity": metrics.recall_score(~own, ~called),
        "ppv": metrics.precision_score(own, called),
        "npv": metrics.precision_score(~own, ~called),
        "auroc": metrics.roc_auc_score(own, PROBABILITIES[:, 1]),
    }
    assert (found.loc["b", "mean"] / 100).to_dict() == pytest.approx(expected)
    assert ((found["low"] < found["mean"]) & (found["mean"] < found["high"])).all()


def test_copies_of_one_lesion_do_not_narrow_an_interval():
    once = by_class(PROBABILITIES, truth())
    copied = by_class(PROBABILITIES.repeat(4, 0), truth(LABELS.repeat(4), np.arange(200).repeat(4)))
    widths = [(found["high"] - found["low"]).mean() for found in (once, copied)]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


@pytest.mark.parametrize("slices", [1, 15])
def test_five_patients_of_five_are_not_certainty(slices):
    patients = np.arange(15).repeat(slices)
    labels = patients % 3
    found = by_class(np.eye(3)[labels], truth(labels, patients)).loc["a", "sensitivity"]
    assert found["low"] == pytest.approx(100 * binomtest(5, 5).proportion_ci().low, abs=1)


@pytest.mark.parametrize("images", [3, 12])
def test_few_images_that_are_all_right_give_no_certainty_anywhere(images):
    rows = np.arange(images)
    targets = Targets(rows % 3, rows >= 0, rows < 0, rows[:0], rows[:0], rows)
    table, lesion = pd.DataFrame({"row": rows, "group": rows}), np.ones((images, 4), bool)
    known, said = Truth(table, [targets], lesion, ["a", "b", "c"]), np.eye(3)[rows % 3]
    perfect = Prediction(np.array([said, said]), kept=lesion[None])
    side = contrasts.Side.of(perfect, known, 2, False)
    found = pd.DataFrame(clinical.intervals(perfect.probabilities, side.drawn, known))
    assert (found["high"] - found["low"] > 0.3).all()
    assert (found.query("mean == 100")[["low", "high"]].max() <= [85, 100]).all()

    sides = {name: {0.3: side} for name in ("lats", "random")}
    gaps = pd.DataFrame(contrasts.differences(sides, METHODS, known))
    assert set(gaps["measure"]) == set(side.drawn)
    assert gaps.eval("mean == 0 and p == 1 and high > 0.3").all()
    assert gaps["low"].round(4).equals(-gaps["high"].round(4))  # by which claims know such sides

    deployed = frontier.scores({("a", "torch"): said}, known).iloc[0]
    overall = found[found["class"] == ""].set_index("measure")
    assert all(deployed[f"{name}_low"] == overall.at[name, "low"] for name in frontier.SCORES)


def test_roc_points_lie_on_scikit_learns_curve():
    alarms, hits, _ = metrics.roc_curve(LABELS == 0, PROBABILITIES[:, 0], drop_intermediate=False)
    for row in clinical.roc(PROBABILITIES[None], truth()):
        if row["class"] == "a":
            best = hits[100 * alarms <= 100 - row["specificity"]].max()
            assert row["sensitivity"] == pytest.approx(100 * best)


def test_calibration():
    brier = metrics.brier_score_loss(LABELS, PROBABILITIES, scale_by_half=False)
    assert calibration.brier(LABELS, PROBABILITIES).mean() == pytest.approx(brier)
    log_loss = metrics.log_loss(LABELS, PROBABILITIES)
    assert calibration.log_loss(LABELS, PROBABILITIES).mean() == pytest.approx(log_loss)
    said = np.array([[0.95, 0.05]] * 4 + [[0.35, 0.65]] * 4)
    labels = np.array([0, 0, 0, 1, 1, 1, 1, 0])  # right three times of four in both bins
    assert calibration.calibration_error(labels, said) == pytest.approx((20 + 10) / 2)


@pytest.mark.parametrize(
    ("gaps", "name"), [([1, 30, 2], "b"), ([4, 5, 6], ""), ([-1, -2, -30], "c"), ([0, 0, 0], "")]
)
def test_a_class_that_alone_carries_a_difference_is_named(gaps, name):
    assert clinical.carrier(np.array(gaps, float), ["a", "b", "c"]) == name


def test_a_class_that_an_external_set_lacks_adds_no_zero_to_macro_f1(tmp_path):
    labels, rows = np.arange(40) % 2, np.arange(40)
    targets = Targets(labels, rows < 0, rows < 0, rows[:0], rows[:0], rows, joined=np.arange(3))
    targets.save(tmp_path / "external-x.safetensors")
    pd.DataFrame({"row": rows, "group": rows}).to_csv(tmp_path / "external-x.csv")
    known = Truth.read(tmp_path, "external-x", np.zeros((40, 1), bool), ["a", "b", "c"])
    said, measure = np.eye(3)[[2, *labels[1:]]], MEASURES["macro_f1"]
    assert measure.of(said, known) == pytest.approx(measure.drawn(said, known)[0, 0])
    assert measure.of(said, known) > 98
