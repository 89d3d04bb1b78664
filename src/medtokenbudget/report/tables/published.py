"""The MedTokenBudget paper's figures beside ours."""

import math

import pandas as pd

from medtokenbudget.evaluation.claims import BUDGET, CLAIMS
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import MINUS, UNDEFINED, Section, Table, number
from medtokenbudget.report.tables.columns import SCORES
from medtokenbudget.report.tables.spatial_tome import standing

_SUBSETS = {"val": "reported", "val_masked": "reported_masked", "train_masked": "train_masked"}
_FILES = "metrics.csv and paper/published.csv"


def against_published(protocols: list[Results], published: pd.DataFrame) -> list[Section]:
    """Figure by figure on the paper's own data and protocol; otherwise only directions."""
    if not protocols:
        return []
    results = min(protocols, key=lambda own: own.protocol != "paper")
    same = published[published["study"] == results.provenance["params"]["study"]]
    if same.empty or results.protocol != "paper":
        text = "The paper used other data or splits, so only the direction of effects is compared."
        tables = [_directions(results, published)]
    else:
        text = "Every figure that we have from the paper, ours, and ours less the paper's."
        tables = [_side_by_side(results, *numbered) for numbered in same.groupby("table")]
    section = Section("Against the published results", text, results.sourced(tables), _FILES)
    return [section] if tables[0].groups[0] else []


def our_figure(results: Results, row: pd.Series) -> float:
    """What corresponds to a row of published.csv; NaN if the study does not have it."""
    subject, metric = row["subject"], row["metric"]
    if metric.startswith(("lesion_patches_", "prevalence_")):
        sizes = results.lesions.iloc[0]
        scale = 100 / sizes["patches"] if metric.startswith("prevalence") else 1
        return scale * sizes[metric.rpartition("_")[2]]
    if subject in _SUBSETS:
        counts = results.counts.set_index("class")[_SUBSETS[subject]]
        return counts.sum() if metric == "images" else counts.get(metric, math.nan)
    if "-" in subject:
        return results.difference(subject.partition("-")[2], row["budget"], metric)["mean"]
    pick = results.first_seed if row["seeds"] == 1 else results.over_seeds
    return pick(subject, row["budget"])[metric]


def _side_by_side(results: Results, numeral: int, rows: pd.DataFrame) -> Table:
    rows = rows.assign(ours=[our_figure(results, row) for _, row in rows.iterrows()])
    by_budget = rows["budget"].notna().all()
    rows["column"] = rows["budget"].map("{:g}".format) if by_budget else rows["metric"]
    rows["what"] = rows["metric"] if by_budget else ""
    if rows["metric"].str.startswith("prevalence_").any():  # as in prevalence_median
        rows[["what", "column"]] = rows["metric"].str.rsplit("_", n=1, expand=True)
    columns = sorted(set(rows["column"])) if by_budget else list(rows["column"].unique())
    decimals = 0 if (rows["value"] % 1 == 0).all() else 2
    groups = []
    for (subject, what), own in rows.groupby(["subject", "what"], sort=False):
        theirs, ours = own.set_index("column").reindex(columns)[["value", "ours"]].T.to_numpy(float)
        lines = [
            [_title(subject, what), "published", *(number(value, decimals) for value in theirs)],
            ["", "ours", *(number(value, decimals) for value in ours)],
            ["", "difference", *(number(value, decimals, "+") for value in ours - theirs)],
        ]
        groups.append(lines)
    caption = f"The paper's Table {numeral}" + (", by budget." if by_budget else ".")
    return Table(caption, ["", "", *columns], groups, text_columns=2)


def _title(subject: str, what: str) -> str:
    methods = subject.split("-")
    name = f" {MINUS} ".join(METHODS[m].label if m in METHODS else m for m in methods)
    return ": ".join(filter(None, [name, what])).replace("_", " ")


def _directions(results: Results, published: pd.DataFrame) -> Table:
    rows = []
    comparisons = {
        (against, claim.budget or BUDGET, measure): None
        for claim in CLAIMS.values()
        for against in results.ran(*claim.against)
        for measure in (["retention"] if claim.measure == "retention" else SCORES)
    }
    for against, budget, measure in comparisons:
        theirs = published_gap(published, against, budget, measure)
        ours = results.contrast("lats", against, budget, measure)
        if not (math.isnan(theirs) or math.isnan(ours["mean"])):
            clear = "" if (stands := standing(ours)) in ("ahead", "behind") else f", {stands}"
            name = f"LATS {MINUS} {results.label(against)}"
            signs = [_sign(theirs), _sign(ours["mean"]) + clear]
            rows.append([name, MEASURES[measure].heading, f"{budget:g}", *signs])
    caption = (
        "The sign of each difference: published on ISIC 2019, and ours. Within noise means that "
        "our 95% interval includes zero."
    )
    return Table(caption, ["", "Measure", "Budget", "Published", "Ours"], [rows], 5)


def published_gap(published: pd.DataFrame, against: str, budget: float, measure: str) -> float:
    """From runs of as many seeds, and the most seeds that both methods have."""
    rows = published.query("study == 'isic2019' and budget == @budget and metric == @measure")
    values = rows.pivot_table("value", "seeds", "subject").reindex(columns=["lats", against])
    gaps = (values["lats"] - values[against]).dropna()
    return gaps.iloc[-1] if len(gaps) else math.nan


def _sign(difference: float) -> str:
    return "positive" if difference > 0 else "negative" if difference < 0 else UNDEFINED
