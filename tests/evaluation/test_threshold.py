import numpy as np
import pytest
from scipy.special import softmax

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.calibration import fit_temperature, tempered
from medtokenbudget.evaluation.threshold import lowest_flagged, promised, shortfall


@pytest.mark.parametrize(
    ("groups", "sensitivity"), [(8, 0.9), (22, 0.9), (38, 0.9), (200, 0.9), (60, 0.8), (90, 0.95)]
)
def test_the_promise_is_kept_nine_times_in_ten_and_not_always(groups, sensitivity):
    """The scores are uniform, so a threshold's sensitivity on new images is one minus itself."""
    scores = np.random.default_rng(0).random((4000, groups))
    reached = 1 - np.array([lowest_flagged(drawn, sensitivity) for drawn in scores])
    assert 0.888 < (reached >= promised(groups, sensitivity)).mean() < 0.97


@pytest.mark.parametrize(("groups", "rank"), [(5, 1), (22, 1), (37, 1), (38, 2), (100, 6)])
def test_the_threshold_is_the_kth_lowest(groups, rank):
    scores = np.arange(1, groups + 1) / groups
    assert (scores < lowest_flagged(scores[::-1], 0.9)).sum() == rank - 1


def test_a_few_sure_cases_set_no_threshold_above_one_half():
    assert lowest_flagged([0.99] * 21, 0.9) < 0.5 < lowest_flagged([0.99] * 22, 0.9)


def test_too_few_groups_are_named_with_what_they_can_promise():
    assert shortfall("MEL", 0.9, {"MEL": 22}) == ""
    assert "needs 22 " in shortfall("MEL", 0.9, {"MEL": 21})
    assert "promises 63% at most" in shortfall("MEL", 0.9, {"MEL": 5})
    with pytest.raises(UserError, match="No validation image has"):
        shortfall("MEL", 0.9, {"MEL": 0})
    with pytest.raises(UserError, match="The classes are MEL, NV"):
        shortfall("mel", 0.9, {"MEL": 5, "NV": 9})


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    true = softmax(2 * random.normal(size=(3000, 4)), axis=1)
    labels = random.multinomial(1, true).argmax(1)
    assert fit_temperature(labels, tempered(true, 1 / 2.5)) == pytest.approx(2.5, rel=0.07)


def test_a_few_right_answers_do_not_make_a_model_sure():
    labels, said = np.zeros(10, int), np.tile([0.9, 0.1], (10, 1))
    assert 0.9 < tempered(said, fit_temperature(labels, said))[0, 0] < 0.99
