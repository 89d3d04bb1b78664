"""How often the rule finds a difference between other seeds of one method. It should be 5% or less.

    python benchmarks/seeds.py results/STUDY

The study needs four seeds or more. They are dealt at random into two sets of equal size.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from medtokenbudget.evaluation.claims import LEVEL
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.predictions import find_runs
from medtokenbudget.evaluation.provenance import artifacts, read_provenance
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.migrate import PREDICTING_STEPS
from medtokenbudget.result_files import PROVENANCE


def main(results: Path, deals: int = 100) -> None:
    record = read_provenance(results / PROVENANCE)
    (manifest,) = artifacts(results, record, "manifest")
    images = json.loads((manifest / "summary.json").read_bytes())["images"]
    truth = Truth.read(manifest, "strict", np.zeros((images, 1), bool), record["classes"])
    random, draw, rows = np.random.default_rng(0), MEASURES["macro_f1"].drawn, []
    for run in find_runs(artifacts(results, record, *PREDICTING_STEPS)):
        by_budget = run.read()
        probabilities = by_budget[nearest(by_budget, record["params"]["budget"])].probabilities
        if run.protocol != "strict" or probabilities is None:
            continue
        drawn = np.array([draw(own, truth) for own in probabilities])
        for size in range(2, min(5, len(drawn) // 2) + 1):
            for _ in range(deals):
                first, second = drawn[random.permutation(len(drawn))[: 2 * size].reshape(2, size)]
                gaps = {"images alone": (first.mean(0)[None], second.mean(0)[None])}
                gaps["the rule"] = first, second
                found = {name: truth.bootstrap.estimate(*gap)["p"] for name, gap in gaps.items()}
                rows.append({"seeds a side": size} | {n: 100 * (found[n] < LEVEL) for n in found})
    print(f"Percent of differences in macro F1 with p < {LEVEL}, on {len(truth.labels)} images:")
    print(pd.DataFrame(rows).groupby("seeds a side").mean().round(1))


if __name__ == "__main__":
    typer.run(main)
