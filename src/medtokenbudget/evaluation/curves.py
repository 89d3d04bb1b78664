"""What the validation curves say of each training run."""

import pandas as pd

RUN = ["seed", "fold", "budget"]  # only a linear classifier has a budget: it is fitted for one
EPOCH = ["epoch", "steps", "loss", "val_loss", "val_accuracy", "chosen"]
OUTCOME = ["epochs", "steps", "chosen_epoch", "val_loss", "val_accuracy", "still_improving"]
LEAST_GAIN, LEAST_SHARE = 0.02, 0.1  # in log-loss, and as a share of it


def outcomes(curves: pd.DataFrame) -> pd.DataFrame:
    """A row per run, from its epochs. The validation figures are those of the chosen epoch."""
    rows = []
    for run, curve in curves.groupby(RUN, sort=False, dropna=False):
        chosen = curve[curve["chosen"]].iloc[-1]
        figures = chosen[["epoch", "val_loss", "val_accuracy"]]
        rows.append([*run, len(curve), curve["steps"].sum(), *figures, still_improving(curve)])
    return pd.DataFrame(rows, columns=[*RUN, *OUTCOME])


def still_improving(curve: pd.DataFrame) -> bool:
    """Whether the last log-loss is near the least, and clearly below that of the first half.

    The last few epochs alone say nothing: a rate that decays to zero flattens every curve.
    """
    losses = curve["val_loss"]
    early, last = losses.iloc[: len(losses) // 2].min(), losses.iloc[-1]
    margin = max(LEAST_GAIN, LEAST_SHARE * early)
    return bool(pd.isna(early) or early - last > margin > last - losses.min())
