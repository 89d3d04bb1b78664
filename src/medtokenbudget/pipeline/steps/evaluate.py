"""Score every run, and summarise over seeds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget.evaluation.predictions import StoredRun
from medtokenbudget.evaluation.statistics import COMPARED, paired_differences, summarise
from medtokenbudget.evaluation.study import Truth, evaluate_study
from medtokenbudget.spreadsheets import read_csv, write_csv


def run(
    out: Path,
    runs: list[StoredRun],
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
    truths = {
        protocol: Truth.load(manifest, protocol, lesion, summary["classes"])
        for protocol in dict.fromkeys(run.protocol for run in runs)
    }
    for name, table in evaluate_study(runs, truths, budget).items():
        write_csv(table.assign(origin=origin), out / name)
    write_statistics(out, read_csv(out / "metrics.csv"), budget, origin)


def write_statistics(out: Path, metrics: pd.DataFrame, budget: float, origin: str) -> None:
    """From the metrics as saved, so that anyone gets the same from the committed file."""
    summary = summarise(metrics)
    write_csv(summary.assign(origin=origin), out / "summary.csv")
    write_csv(paired_differences(metrics, "lats").assign(origin=origin), out / "differences.csv")

    headline = {
        protocol: {
            method: row.dropna().round(2).to_dict()
            for method, row in rows.set_index("method")[[*COMPARED, "auroc"]].iterrows()
        }
        for protocol, rows in summary[summary["budget"] == budget].groupby("protocol")
    }
    (out / "metrics.json").write_text(json.dumps({"origin": origin, **headline}, indent=1) + "\n")
