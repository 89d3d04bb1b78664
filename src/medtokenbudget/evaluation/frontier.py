"""Accuracy against latency: the figures of each exported model in each runtime, and their leads."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget.data.manifest.targets import load_folds
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.spreadsheets import read_csv

KEY = ["model", "runtime"]
RUNTIMES = {"torch": "torch in fp32", "onnx": "ONNX in fp32", "int8": "ONNX in int8"}
SCORES = ("macro_f1", "accuracy", "auroc")
CHOSEN_BY = "val_macro_f1"
Probabilities = Mapping[tuple[str, str], Floats]  # by model and runtime, each [images, classes]


def truths(manifest: Path, classes: list[str]) -> list[Truth]:
    """Of the validation and the test images of the first fold, whose models are exported."""
    table, first = read_csv(manifest / "strict.csv"), load_folds(manifest, "strict")[0]
    parts = replace(first, reported=first.val), first
    return [Truth(table, [part], np.zeros((len(table), 1), bool), classes) for part in parts]


def scores(probabilities: Probabilities, truth: Truth, prefix: str = "") -> pd.DataFrame:
    """With 95% intervals, which cover the drawing of images but not of seeds."""
    rows = []
    for key, own in probabilities.items():
        row: dict[str, object] = dict(zip(KEY, key, strict=True))
        for name in SCORES:
            found = truth.bootstrap.estimate(_drawn(name, own, truth))
            ends = {f"{prefix}{name}_{end}": found[end] for end in ("low", "high")}
            row |= {prefix + name: found["mean"]} | ends
        rows.append(row)
    return pd.DataFrame(rows)


def ranked(frontier: pd.DataFrame) -> pd.DataFrame:
    """The best on validation images first, and of equals the fastest."""
    return frontier.sort_values([CHOSEN_BY, "milliseconds"], ascending=[False, True])


def unbeaten(frontier: pd.DataFrame) -> pd.DataFrame:
    """The rows that are the best within some limit on latency, from the slowest."""
    rows = ranked(frontier)
    return rows[rows["milliseconds"] == rows["milliseconds"].cummin()]


def leads(frontier: pd.DataFrame, validated: Probabilities, truth: Truth) -> pd.DataFrame:
    """In macro F1 on the same validation images: each unbeaten row less every other."""
    drawn = {key: _drawn("macro_f1", own, truth) for key, own in validated.items()}
    rows = [
        [*ours, *theirs, *truth.bootstrap.estimate(drawn[ours], drawn[theirs]).values()]
        for ours in unbeaten(frontier)[KEY].itertuples(index=False)
        for theirs in drawn
        if theirs != ours
    ]
    columns = [*KEY, "against", "against_runtime", "mean", "low", "high", "p"]
    return pd.DataFrame(rows, columns=columns).drop(columns="p")


def _drawn(measure: str, probabilities: Floats, truth: Truth) -> Floats:
    draw = MEASURES[measure].drawn
    assert draw
    return draw(probabilities, truth)[None]
