"""The tables of the Spatial-ToMe study."""

from collections.abc import Callable

import pandas as pd

from medtokenbudget.report.latex import UNDEFINED, Table, escape, interval, number, spread
from medtokenbudget.report.merging_results import MergingResults


def accuracy_and_cost(results: MergingResults) -> Table:
    timings = {"images_per_second": ("Images/s", 1), "speed_up": ("Speed-up", 2)}
    timings = {} if results.speed is None else timings | {"latency_ms": ("ms, batch 1", 1)}

    def cells(found: pd.Series) -> list[str]:
        scores = [spread(found[m], found[f"{m}_sd"]) for m in ("accuracy", "macro_f1")]
        measured = [number(found[name], decimals) for name, (_, decimals) in timings.items()]
        return [*scores, number(found["gflops"], 2), *measured]

    caption = (
        r"Accuracy and cost. Scores are in \%: mean $\pm$ sd over the classifier's seeds. "
        f"FLOPs count multiply-adds. {escape(results.timed_on)}"
    )
    header = ["Accuracy", "Macro F1", "GFLOPs", *(heading for heading, _ in timings.values())]
    return _by_keep(results, caption, header, cells)


def preservation(results: MergingResults) -> Table:
    columns = {
        "spread": ("Spread", 3),
        "connectedness": ("Connected", 1),
        "attention_agreement": ("Attention agr.", 2),
        "salient_resolution": ("Salient res.", 1),
    }
    if results.metrics["lesion_share"].notna().any():
        columns |= {"lesion_share": ("Lesion share", 1), "lesion_purity": ("Lesion purity", 1)}

    def cells(found: pd.Series) -> list[str]:
        return [number(found[name], decimals) for name, (_, decimals) in columns.items()]

    caption = (
        "What is preserved, as means over images. Spread is in image sides, attention agreement "
        r"is a rank correlation, and the rest are in \%."
    )
    return _by_keep(results, caption, [heading for heading, _ in columns.values()], cells)


def against_tome(results: MergingResults) -> Table:
    def row(method: str, keep: float) -> list[str]:
        cells = [escape(results.label(method)), f"{keep:g}"]
        for measure, decimals in (("accuracy", 2), ("macro_f1", 2), ("spread", 3)):
            found = results.difference(method, "tome", keep, measure)
            cells.append(number(found["mean"], decimals, "+"))
            cells.append(interval(found["low"], found["high"], decimals))
        return [*cells, standing(results.difference(method, "tome", keep, "accuracy"))]

    others = [m for m in results.methods if m != "tome"] if "tome" in results.methods else []
    measures = ("Accuracy", "Macro F1", "Spread")
    header = ["Method", "Keep", *(c for m in measures for c in (m, r"95\% CI")), "In accuracy"]
    caption = (
        "Each method minus ToMe, on the same images. Intervals are from a bootstrap over lesions, "
        "or over images where there are no lesion ids, and are not corrected for their number."
    )
    groups = [[row(method, keep) for method in others] for keep in results.keeps]
    return Table(caption, header, groups, text_columns=2)


def prior_search(results: MergingResults) -> Table:
    rows = [
        [
            ", ".join(escape(results.label(method)) for method in found["used_by"].split()),
            *(f"{found[name]:g}" for name in results.priors.columns[:4]),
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
    priors = [r"$\sigma$", r"$\lambda_s$", r"$\lambda_a$", r"$\lambda_a$ from depth"]
    return Table(caption, ["Used by", *priors, "Log-loss", "Accuracy", "Spread"], [rows])


SPATIAL_TOME_TABLES: dict[str, Callable[[MergingResults], Table]] = {
    "S1": accuracy_and_cost,
    "S2": preservation,
    "S3": against_tome,
    "S4": prior_search,
}


def standing(difference: pd.Series) -> str:
    """Where a paired interval lies."""
    if pd.isna(difference["low"]):
        return UNDEFINED
    return (
        "ahead" if difference["low"] > 0 else "behind" if difference["high"] < 0 else "within noise"
    )


def _by_keep(
    results: MergingResults,
    caption: str,
    header: list[str],
    cells: Callable[[pd.Series], list[str]],
) -> Table:
    groups = [
        [[escape(results.label(m)), f"{keep:g}", *cells(results.mean(m, keep))] for m in methods]
        for keep, methods in [(1.0, ["vanilla"]), *((k, results.methods) for k in results.keeps)]
    ]
    return Table(caption, ["Method", "Keep", *header], groups, text_columns=2)
