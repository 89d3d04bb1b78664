import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from medtokenbudget.evaluation import classification
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.preservation import retention_metrics
from medtokenbudget.evaluation.statistics import paired_differences, summarise


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(0, 10_000), st.integers(4, 40))
def test_classification_metrics_equal_scikit_learns(seed, images):
    random = np.random.default_rng(seed)
    labels = np.r_[0, 1, random.integers(4, size=images)]  # the fifth class is never present
    probabilities = random.dirichlet(np.ones(5), len(labels)).round(1)  # with ties
    predicted = probabilities.argmax(1)
    confusion = classification.confusion_matrix(labels, predicted, 5)
    assert (confusion == metrics.confusion_matrix(labels, predicted, labels=range(5))).all()
    assert classification.overall(confusion) == pytest.approx(
        {
            "accuracy": 100 * metrics.accuracy_score(labels, predicted),
            "macro_f1": 100 * metrics.f1_score(labels, predicted, average="macro"),
            "balanced_accuracy": 100 * metrics.balanced_accuracy_score(labels, predicted),
        }
    )
    auroc = classification.auroc(labels, probabilities)
    assert auroc[1] == pytest.approx(100 * metrics.roc_auc_score(labels == 1, probabilities[:, 1]))
    assert np.isnan(auroc[4])
    specificity = 100 * metrics.recall_score(labels != 1, predicted != 1)
    assert classification.specificity(confusion)[1] == pytest.approx(specificity)


def test_retention_pools_patches_and_not_images():
    kept = np.array([[1, 1, 0, 0], [1, 1, 0, 0]], bool)
    lesion = np.array([[1, 0, 0, 0], [0, 1, 1, 1]], bool)
    expected = {"retention": 50, "precision": 50, "enrichment": 1, "retention_of_oracle": 200 / 3}
    assert retention_metrics(kept, lesion) == pytest.approx(expected)
    assert retention_metrics(kept[:1], lesion[:1])["enrichment"] == pytest.approx(2)


def runs(**accuracies):
    rows = [
        {"protocol": "paper", "method": method, "seed": seed, "budget": 0.3, "accuracy": value}
        for method, values in accuracies.items()
        for seed, value in enumerate(values)
    ]
    return pd.DataFrame(rows, columns=["protocol", "method", "seed", "budget", *MEASURES])


def test_the_summary_has_the_sample_standard_deviation():
    summary = summarise(runs(lats=[1.0, 2, 6])).iloc[0]
    assert (summary["accuracy"], summary["accuracy_sd"]) == pytest.approx((3, 7**0.5))


def test_differences_are_paired_by_seed_as_in_scipy():
    lats, random = [80.0, 70, 75], [78.0, 69.5, 71]
    shuffled = runs(lats=lats, random=random).sample(frac=1, random_state=1)
    (found,) = paired_differences(shuffled, "lats").itertuples()
    assert (found.against, found.mean) == ("random", pytest.approx(6.5 / 3))
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_rel(lats, random).confidence_interval()
    )


def test_one_seed_has_no_interval():
    (found,) = paired_differences(runs(lats=[2.0], random=[1.0]), "lats").itertuples()
    assert found.mean == 1
    assert np.isnan([found.sd, found.low, found.high]).all()
