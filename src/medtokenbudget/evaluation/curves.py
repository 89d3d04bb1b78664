"""What the validation curves say of each training run."""

import pandas as pd

RUN = ["seed", "fold", "budget"]  # only a linear classifier has a budget: it is fitted for one
EPOCH = ["epoch", "steps", "loss", "val_loss", "val_accuracy", "chosen", "pooling"]
OUTCOME = ["epochs", "steps", "chosen_epoch", "val_loss", "val_accuracy", "pooling"]
OUTCOME += ["still_improving"]
LEAST_GAIN, LEAST_SHARE = 0.02, 0.1  # in log-loss, and as a share of it
STEADY = 0.75  # the share of epochs that set a new best


def outcomes(curves: pd.DataFrame) -> pd.DataFrame:
    """A row per run, from its epochs. The validation figures are those of the chosen epoch."""
    rows = []
    for run, curve in curves.groupby(RUN, sort=False, dropna=False):
        chosen = curve[curve["chosen"]].iloc[-1]
        figures = chosen[["epoch", "val_loss", "val_accuracy", "pooling"]]
        rows.append([*run, len(curve), curve["steps"].sum(), *figures, still_improving(curve)])
    return pd.DataFrame(rows, columns=[*RUN, *OUTCOME])


def still_improving(curve: pd.DataFrame) -> bool:
    """Whether the second half of the run still gained, either much or steadily.

    The last few epochs alone say nothing: a rate that decays to zero flattens every curve.
    """
    losses, half = curve["val_loss"], len(curve) // 2
    early, last = losses.iloc[:half].min(), losses.iloc[-1]
    margin, gain = max(LEAST_GAIN, LEAST_SHARE * early), early - last
    much = gain > margin > last - losses.min()
    steady = (losses == losses.cummin()).iloc[half:].mean() >= STEADY
    return bool(pd.isna(early) or much or (steady and gain > LEAST_SHARE * (losses.iloc[0] - last)))
