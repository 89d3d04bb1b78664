"""Means, spreads and paired differences over seeds."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.spreadsheets import DECIMALS

HEADLINE = ["accuracy", "macro_f1", "retention"]
COMPARED = ["accuracy", "macro_f1", "balanced_accuracy", "retention"]


def at_headline(metrics: pd.DataFrame, budget: float) -> pd.DataFrame:
    """Each method's rows at the nearest budget that it has."""
    shown = metrics.groupby("method")["budget"].transform(nearest, budget)
    return metrics[metrics["budget"] == shown]


def summarise(metrics: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean, and beside it its sample standard deviation as `<measure>_sd`."""
    measures = [column for column in metrics if column in MEASURES]
    metrics = metrics.astype(dict.fromkeys(measures, float))  # an empty table has no types
    groups = metrics.groupby(["protocol", "method", "budget"], sort=False)
    columns = {"seeds": groups.size()}
    for measure in measures:
        columns |= {measure: groups[measure].mean(), f"{measure}_sd": groups[measure].std()}
    return pd.DataFrame(columns).reset_index()


def paired_differences(metrics: pd.DataFrame, method: str) -> pd.DataFrame:
    """`method` minus each other method, seed by seed, with a 95% t interval for the mean.

    That is the first paper's statistic, which leaves out the images. Seeds that agree give none.
    """
    pairing = ["protocol", "seed", "budget", "measure"]
    long = metrics.melt([*pairing[:3], "method"], COMPARED, var_name="measure").dropna()
    ours = long["method"] == method
    others = long[~ours].rename(columns={"method": "against", "value": "other"})
    pairs = others.merge(long[ours], on=pairing)
    pairs["difference"] = (pairs["value"] - pairs["other"]).astype(float)
    groups = pairs.groupby(["protocol", "method", "against", "budget", "measure"], sort=False)
    table = groups["difference"].agg(seeds="size", mean="mean", sd="std").reset_index()
    sd = table["sd"].where(table["sd"].round(DECIMALS) > 0)
    margin = stdtrit(table["seeds"] - 1, 0.975) * sd / np.sqrt(table["seeds"])
    return table.assign(low=table["mean"] - margin, high=table["mean"] + margin)
