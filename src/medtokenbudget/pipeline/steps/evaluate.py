"""Score every run, and summarise over seeds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget.evaluation import merging
from medtokenbudget.evaluation.claims import judge_claims
from medtokenbudget.evaluation.controls import evaluate_controls
from medtokenbudget.evaluation.predictions import StoredRun
from medtokenbudget.evaluation.statistics import COMPARED, paired_differences, summarise
from medtokenbudget.evaluation.study import Truth, evaluate_study
from medtokenbudget.spreadsheets import read_csv, write_csv


def run(
    out: Path,
    runs: list[StoredRun],
    inside: merging.StoredCuts,
    manifest: Path,
    masks: Path | None,
    patches: int,
    budget: float,
    origin: str,
) -> None:
    """`origin` says what kind of data this is; every file carries it."""
    summary = json.loads((manifest / "summary.json").read_bytes())
    lesion = (
        np.load(masks / "lesion.npy")[0] if masks else np.zeros((summary["images"], patches), bool)
    )
    protocols = [run.protocol for run in runs] + [merging.PROTOCOL] * bool(inside.cuts)
    truths = {
        protocol: Truth.load(manifest, protocol, lesion, summary["classes"])
        for protocol in dict.fromkeys(protocols)
    }
    tables = evaluate_study(runs, truths, budget, inside.predicted_classes(budget))
    tables |= evaluate_controls(runs, truths, budget)
    tables |= merging.evaluate_cuts(inside, truths.get(merging.PROTOCOL))
    for name, table in tables.items():
        write_csv(table.assign(origin=origin), out / name)
    write_statistics(out, out, budget, origin)


def write_statistics(out: Path, saved: Path, budget: float, origin: str) -> None:
    """From the metrics as `saved`, so that anyone gets the same from the committed files."""
    metrics, inside = (read_csv(saved / name) for name in ("metrics.csv", "merging.csv"))
    summary = summarise(metrics)
    write_csv(summary.assign(origin=origin), out / "summary.csv")
    write_csv(paired_differences(metrics, "lats").assign(origin=origin), out / "differences.csv")
    contrasts = [read_csv(saved / name) for name in ("contrasts.csv", "merging_differences.csv")]
    masks_shown = read_csv(saved / "counts.csv")["train_masked"].any()
    claims = judge_claims(pd.concat(contrasts), origin == "synthetic", masks_shown)
    write_csv(claims.assign(origin=origin), out / "claims.csv")

    headline = {
        protocol: _by_method(rows, [*COMPARED, "auroc"])
        for protocol, rows in summary[summary["budget"] == budget].groupby("protocol")
    }
    if len(inside):
        shown = ["budget", "accuracy", "macro_f1", "gflops", "spread"]
        headline["merging"] = _by_method(merging.headline_rows(inside, budget), shown)
    (out / "metrics.json").write_text(json.dumps({"origin": origin, **headline}, indent=1) + "\n")


def _by_method(rows: pd.DataFrame, measures: list[str]) -> dict[str, dict[str, float]]:
    means = rows.groupby("method", sort=False)[measures].mean()
    return {method: row.dropna().round(3).to_dict() for method, row in means.iterrows()}
