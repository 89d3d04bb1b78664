"""Score every run, and summarise over seeds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget.evaluation import statistics
from medtokenbudget.evaluation.claims import SUBJECT, judge_claims
from medtokenbudget.evaluation.predictions import find_runs
from medtokenbudget.evaluation.study import evaluate_study, priors_table
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.methods.spec import Spec
from medtokenbudget.spreadsheets import read_csv, write_csv


def run(
    out: Path,
    predictions: list[Path],
    manifest: Path,
    masks: Path | None,
    tuning: Path | None,
    methods: dict[str, Spec],
    candidates: list[dict[str, float]],
    budget: float,
    shape: Path,
    origin: str = "",
) -> None:
    """Every file carries the data's `origin`, which earlier formats kept out of the manifest."""
    summary, runs = json.loads((manifest / "summary.json").read_bytes()), find_runs(predictions)
    origin, patches = origin or summary["origin"], json.loads(shape.read_bytes())["side"] ** 2
    lesion = np.load(masks)[0] if masks else np.zeros((summary["images"], patches), bool)
    truths = {
        protocol: Truth(manifest, protocol, lesion, summary["classes"])
        for protocol in dict.fromkeys(run.protocol for run in runs)
    }
    specs = {run.name: methods[run.name] for run in runs}
    tables = evaluate_study(runs, specs, truths, budget)
    settings = json.loads((tuning / "trials.json").read_bytes())["trials"] if tuning else candidates
    traces = np.load(tuning / "owners.npy") if tuning else None
    tables["merging_priors.csv"] = priors_table(settings, traces, specs)
    for name, table in tables.items():
        write_csv(table.assign(origin=origin), out / name)
    write_statistics(out, out, budget, origin)


def write_statistics(out: Path, saved: Path, budget: float, origin: str) -> None:
    """From the metrics as `saved`, so that anyone gets the same from the committed files."""
    metrics, inside = (read_csv(saved / name) for name in ("metrics.csv", "merging.csv"))
    summary = statistics.summarise(metrics)
    contrasts = [read_csv(saved / name) for name in ("contrasts.csv", "merging_differences.csv")]
    masks_shown = read_csv(saved / "counts.csv")["train_masked"].any()
    claims = judge_claims(pd.concat(contrasts), origin == "synthetic", masks_shown)
    differences = statistics.paired_differences(metrics, SUBJECT)
    for name, table in {"summary": summary, "differences": differences, "claims": claims}.items():
        write_csv(table.assign(origin=origin), out / f"{name}.csv")

    headline = {
        protocol: _by_method(rows, [*statistics.COMPARED, "auroc"])
        for protocol, rows in summary[summary["budget"] == budget].groupby("protocol")
    }
    if len(inside):
        shown = ["budget", "accuracy", "macro_f1", "gflops", "spread"]
        headline["merging"] = _by_method(statistics.at_headline(inside, budget), shown)
    (out / "metrics.json").write_text(json.dumps({"origin": origin, **headline}, indent=1) + "\n")


def _by_method(rows: pd.DataFrame, measures: list[str]) -> dict[str, dict[str, float]]:
    means = rows.groupby("method", sort=False)[measures].mean()
    return {method: row.dropna().round(3).to_dict() for method, row in means.iterrows()}
