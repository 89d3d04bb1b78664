"""The tables of the Spatial-ToMe study."""

from collections.abc import Callable

import pandas as pd

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.report.results import Results, source_line
from medtokenbudget.report.table import UNDEFINED, Table, interval, number, spread


def accuracy_and_cost(results: Results) -> Table:
    timings = {"images_per_second": ("Images/s", 1), "speed_up": ("Speed-up", 2)}
    timings = {} if results.speed is None else timings | {"latency_ms": ("ms, batch 1", 1)}

    def cells(found: pd.Series) -> list[str]:
        scores = [spread(found[m], found[f"{m}_sd"]) for m in ("accuracy", "macro_f1")]
        measured = [number(found[name], decimals) for name, (_, decimals) in timings.items()]
        return [*scores, number(found["gflops"], 2), *measured]

    caption = (
        "Accuracy and cost. Scores are in %: mean ± sd over the classifier's seeds. "
        f"FLOPs count multiply-adds. {results.timed_on}"
    )
    header = ["Accuracy", "Macro F1", "GFLOPs", *(heading for heading, _ in timings.values())]
    return _by_keep(results, caption, header, cells)


def preservation(results: Results) -> Table:
    names = ["spread", "connectedness", "attention_agreement", "salient_resolution"]
    if results.metrics["lesion_share"].notna().any():
        names += ["lesion_share", "lesion_purity"]

    def cells(found: pd.Series) -> list[str]:
        return [number(found[name], MEASURES[name].decimals) for name in names]

    caption = (
        "What is preserved, as means over images. Spread is in image sides, attention agreement "
        "is a rank correlation, and the rest are in %."
    )
    return _by_keep(results, caption, [MEASURES[name].heading for name in names], cells)


def against_tome(results: Results) -> Table:
    def row(method: str, keep: float) -> list[str]:
        cells = [results.label(method), f"{keep:g}"]
        for measure, decimals in (("accuracy", 2), ("macro_f1", 2), ("spread", 3)):
            found = results.contrast(method, "tome", keep, measure)
            cells.append(number(found["mean"], decimals, "+"))
            cells.append(interval(found, decimals))
        return [*cells, standing(results.contrast(method, "tome", keep, "accuracy"))]

    others = [m for m in results.borrowing if m != "tome"] if "tome" in results.borrowing else []
    measures = ("Accuracy", "Macro F1", "Spread")
    header = ["Method", "Keep", *(c for m in measures for c in (m, "95% CI")), "In accuracy"]
    caption = (
        "Each method minus ToMe, on the same images. Intervals are from a bootstrap over lesions, "
        "or over images where there are no lesion ids, and are not corrected for their number."
    )
    groups = [[row(method, keep) for method in others] for keep in results.keeps]
    return Table(caption, header, groups, text_columns=2)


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


SPATIAL_TOME_TABLES: dict[str, Callable[[Results], Table]] = {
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
    results: Results,
    caption: str,
    header: list[str],
    cells: Callable[[pd.Series], list[str]],
) -> Table:
    groups = [
        [[results.label(m), f"{keep:g}", *cells(results.over_seeds(m, keep))] for m in methods]
        for keep, methods in [
            (1.0, [results.unreduced]),
            *((k, results.borrowing) for k in results.keeps),
        ]
    ]
    return Table(caption, ["Method", "Keep", *header], groups, text_columns=2)
