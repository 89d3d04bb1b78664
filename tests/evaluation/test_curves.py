import numpy as np
import pandas as pd
import pytest

from medtokenbudget.evaluation.curves import outcomes


def outcome(losses):
    losses = np.array(losses)
    curve = {"seed": 1, "fold": 1, "budget": np.nan, "epoch": range(len(losses)), "steps": 5}
    curve |= {"val_loss": losses, "chosen": losses == np.minimum.accumulate(losses)}
    return outcomes(pd.DataFrame(curve | {"val_accuracy": 80.0, "pooling": None})).iloc[0]


@pytest.mark.parametrize(
    ("losses", "flagged"),
    [
        ([1.96, 1.37, 1.10, 0.87, 0.76, 0.66, 0.63, 0.63], True),  # flat only as the rate ends
        ([0.9, 0.5, 0.33, 0.30, 0.31, 0.29, 0.28, 0.28], False),
        ([0.9, 0.5, 0.3, 0.35, 0.4, 0.45, 0.5, 0.5], False),
        ([0.5, 0.1, 0.02, 0.01, 0.005, 0.002, 0.001, 0.001], False),
        ([0.9, 0.7, 0.6, 0.51, 0.38, 0.42, 0.45, 0.45], False),
        ([1.09, 1.07, 1.052, 1.04, 1.03, 1.024, 1.021, 1.02], True),  # hard data, far too short
        ([0.6, 0.3, 0.25, 0.24, 0.235, 0.233, 0.232, 0.232], False),
        ([0.9], True),
    ],
)
def test_a_run_is_flagged_if_its_second_half_still_gained_much(losses, flagged):
    assert outcome(losses)["still_improving"] == flagged


def test_the_outcome_is_that_of_the_chosen_epoch():
    found = outcome([0.9, 0.3, 0.4, 0.5])
    assert found[["epochs", "steps", "chosen_epoch", "val_loss"]].tolist() == [4, 20, 1, 0.3]
