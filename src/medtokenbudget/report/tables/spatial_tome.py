"""The tables of the Spatial-ToMe study."""

import pandas as pd

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.report.results import Results, source_line
from medtokenbudget.report.table import UNDEFINED, Column, Table, interval, number
from medtokenbudget.report.tables.columns import by_keep, by_method, mean, mean_and_sd

_TIMINGS = [
    ("images_per_second", "Images/s", 1),
    ("speed_up", "Speed-up", 2),
    ("latency_ms", "ms, batch 1", 1),
]


def accuracy_and_cost(results: Results) -> Table:
    columns = [mean_and_sd(results, "accuracy"), mean_and_sd(results, "macro_f1")]
    timings = [] if results.speed is None else [mean(results, *timing) for timing in _TIMINGS]
    caption = "Accuracy and cost. Scores are in %: mean ± sd over the classifier's seeds. "
    caption += f"FLOPs count multiply-adds. {results.timed_on}"
    return by_keep(
        results, caption, [*columns, mean(results, "gflops"), *timings], results.borrowing
    )


def preservation(results: Results) -> Table:
    names = ["spread", "connectedness", "attention_agreement", "salient_resolution"]
    if results.metrics["lesion_share"].notna().any():
        names += ["lesion_share", "lesion_purity"]
    caption = "What is preserved, as means over images. Spread is in image sides, attention "
    caption += "agreement is a rank correlation, and the rest are in %."
    return by_keep(results, caption, [mean(results, name) for name in names], results.borrowing)


def against_tome(results: Results) -> Table:
    def gap(measure: str, method: str, keep: float) -> pd.Series:
        return results.contrast(method, "tome", keep, measure)

    def pair(measure: str, decimals: int) -> list[Column]:
        return [
            (
                MEASURES[measure].heading,
                lambda *row: number(gap(measure, *row)["mean"], decimals, "+"),
            ),
            ("95% CI", lambda *row: interval(gap(measure, *row), decimals)),
        ]

    columns = [*pair("accuracy", 2), *pair("macro_f1", 2), *pair("spread", 3)]
    columns.append(("In accuracy", lambda *row: standing(gap("accuracy", *row))))
    others = [m for m in results.borrowing if m != "tome" and results.ran("tome")]
    caption = (
        "Each method minus ToMe, on the same images. Intervals are from a bootstrap over lesions, "
        "or over images where there are no lesion ids, and are not corrected for their number."
    )
    groups = [[(method, keep) for method in others] for keep in results.keeps]
    return by_method(results, caption, columns, groups, "Keep")


def prior_search(results: Results) -> Table:
    rows = [
        [
            ", ".join(results.label(method) for method in found["used_by"].split()),
            *(f"{found[name]:g}" for name in PRIORS),
            number(found["log_loss"], 3),
            number(found["accuracy"]),
            number(found["spread"], 3),
        ]
        for _, found in results.priors.fillna({"used_by": ""}).iterrows()
    ]
    search = results.provenance["params"]["priors"]
    caption = (
        f"The priors tried on up to {search['images']} validation images at keep "
        f"{search['keep']:g}, and chosen by log-loss. The first row is ToMe."
        if results.provenance["study"]["tune_priors"]
        else "The priors used. They were not tuned."
    )
    priors = ["\N{GREEK SMALL LETTER SIGMA}", "Spatial weight", "Attention weight", "From depth"]
    source = source_line(results.provenance, results.protocol, "validation")
    return Table(caption, ["Used by", *priors, "Log-loss", "Accuracy", "Spread"], [rows], 1, source)


def standing(difference: pd.Series) -> str:
    """Where a paired interval lies."""
    low, high = difference[["low", "high"]]
    return (
        UNDEFINED
        if pd.isna(low)
        else "ahead"
        if low > 0
        else "behind"
        if high < 0
        else "within noise"
    )


TABLES = {"S1": accuracy_and_cost, "S2": preservation, "S3": against_tome, "S4": prior_search}
