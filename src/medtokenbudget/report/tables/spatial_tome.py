"""The tables of the Spatial-ToMe study."""

import pandas as pd

from medtokenbudget.evaluation.claims import NOT_JUDGED
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.report.results import Results, scope_line
from medtokenbudget.report.table import UNDEFINED, Table, interval, number
from medtokenbudget.report.tables.columns import SCORES, by_keep, mean, mean_and_sd


def accuracy_and_cost(results: Results) -> Table:
    columns = [*(mean_and_sd(results, measure) for measure in SCORES), mean(results, "gflops")]
    if results.speed is not None:
        columns.append(mean(results, "images_per_second", "Images/s"))
        columns.append(mean(results, "speed_up", results.speed_up, 2))
        columns.append(mean(results, "latency_ms", "ms, batch 1"))
    scores = "mean ± sd over the classifier's seeds"
    if results.own_head:
        scores = "by the checkpoint's own head, so no seed differs"
    caption = f"Accuracy and cost. Scores are in %: {scores}. "
    caption += f"FLOPs count multiply-adds. {results.timed_on}"
    return by_keep(results, caption, columns, results.merging)


def preservation(results: Results) -> Table:
    names = ["spread", "connectedness", "attention_agreement", "salient_resolution"]
    if results.metrics["lesion_share"].notna().any():
        names += ["lesion_share", "lesion_purity"]
    caption = "What is preserved, as means over images. Spread is in image sides, attention "
    caption += "agreement is a rank correlation, and the rest are in %."
    return by_keep(results, caption, [mean(results, name) for name in names], results.merging)


def against_tome(results: Results) -> Table:
    decimals = {"accuracy": 2, "macro_f1": 2, "spread": 3}

    def row(method: str, keep: float) -> list[str]:
        cells = [results.label(method), f"{keep:g}"]
        gaps = {measure: results.contrast(method, "tome", keep, measure) for measure in decimals}
        for measure, places in decimals.items():
            cells += [number(gaps[measure]["mean"], places, "+"), interval(gaps[measure], places)]
        return [*cells, standing(gaps["accuracy"])]

    headings = [cell for measure in decimals for cell in (MEASURES[measure].heading, "95% CI")]
    others = [m for m in results.merging if m != "tome" and results.ran("tome")]
    caption = (
        "Each method minus ToMe, on the same images. Intervals are from a bootstrap over lesions, "
        "or over images where there are no lesion ids, and are not corrected for their number."
    )
    if (results.contrasts["seeds"] > 1).any():
        caption += " They also cover the seeds."
    groups = [[row(method, keep) for method in others] for keep in results.keeps]
    return Table(caption, ["Method", "Keep", *headings, "In accuracy"], groups, text_columns=2)


def prior_search(results: Results) -> Table:
    rows = []
    first = results.priors.query("fold == 1")
    for _, found in first.fillna({"used_by": ""}).iterrows():
        users = ", ".join(map(results.label, found["used_by"].split()))
        scores = number(found["log_loss"], 3), number(found["accuracy"]), number(found["spread"], 3)
        rows.append([users, *(f"{found[name]:g}" for name in PRIORS), *scores])
    search = results.provenance["params"]["priors"]
    caption = "The priors used. They were not tuned."
    if results.provenance["study"]["tune_priors"]:
        caption = f"The priors tried on up to {search['images']} validation images at keep "
        caption += f"{search['keep']:g}, and chosen by log-loss. The first row is ToMe."
        caption += " This is the first fold." * (len(first) < len(results.priors))
    priors = ["\N{GREEK SMALL LETTER SIGMA}", "Spatial weight", "Attention weight", "From depth"]
    source = scope_line(results.provenance, results.protocol, "validation")
    return Table(caption, ["Used by", *priors, "Log-loss", "Accuracy", "Spread"], [rows], 1, source)


def standing(difference: pd.Series) -> str:
    """Where a paired interval lies, if it can be judged."""
    low, high = difference[["low", "high"]]
    if pd.isna(low):
        return UNDEFINED
    if difference["seeds"] == 1 or difference["still_improving"] == 1:
        return NOT_JUDGED
    return "ahead" if low > 0 else "behind" if high < 0 else "within noise"


TABLES = {"S1": accuracy_and_cost, "S2": preservation, "S3": against_tome, "S4": prior_search}
