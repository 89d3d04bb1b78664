"""Each method's probabilities under the images' own names, which keeps them out of git."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget.data.manifest.targets import load_folds
from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.spreadsheets import read_csv, write_csv


def write_named(out: Path, runs: list[Run], manifest: Path, budget: float) -> None:
    summary = json.loads((manifest / "summary.json").read_bytes())
    for run in runs:
        by_budget = run.read()
        shown = nearest(by_budget, budget)
        if (probabilities := by_budget[shown].probabilities) is None:
            continue
        classes = summary["external"].get(run.protocol, summary)["classes"]
        reported = np.concatenate([fold.reported for fold in load_folds(manifest, run.protocol)])
        table = read_csv(manifest / f"{run.protocol}.csv").filter(
            ["image", "group", "fold", "label"]
        )
        images, parts = table.iloc[reported].reset_index(drop=True), []
        for seed, of_seed in zip(run.seeds, probabilities.astype(float), strict=True):
            named = images.assign(
                seed=seed, budget=shown, predicted=np.take(classes, of_seed.argmax(1))
            )
            parts.append(named.join(pd.DataFrame(of_seed, columns=classes).add_prefix("p_")))
        write_csv(pd.concat(parts), out / f"{run.protocol}-{run.name}.csv", decimals=8)
