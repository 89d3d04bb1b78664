"""Accuracy against latency: the figures of each exported model in each runtime, and their leads."""

import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from medtokenbudget.data.manifest.subgroups import load_subgroups
from medtokenbudget.data.manifest.targets import lesion_file, load_folds
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.spreadsheets import read_csv

KEY = ["model", "runtime"]
SCORES = ("macro_f1", "accuracy", "auroc")
CHOSEN_BY = "val_macro_f1"
SAME_TIME = 1.05  # a smaller ratio of two times is within their own noise
_PAIR, _ESTIMATE = [*KEY, "against", "against_runtime"], ("mean", "low", "high")
Probabilities = Mapping[tuple[str, str], Floats]  # by model and runtime, each [images, classes]


class Choice(NamedTuple):
    row: pd.Series  # of the frontier
    best: pd.Series  # on validation images
    lead: pd.Series | None  # of the best over the chosen, unless they are one


def truth_of(manifest: Path, part: str, masks: Path | None = None) -> Truth:
    """Of an external set, or of `val` or `test` in the first fold, whose models are exported."""
    summary = json.loads((manifest / "summary.json").read_bytes())
    name = part if part in summary["external"] else "strict"
    table, targets = read_csv(manifest / f"{name}.csv"), load_folds(manifest, name)[0]
    targets = replace(targets, reported=targets.val) if part == "val" else targets
    lesion = np.zeros((len(table), 1), bool)
    if masks and name == "strict":
        lesion = np.load(lesion_file(masks, name))[0]
    classes = summary["external"].get(name, summary)["classes"]
    truth = Truth(table, [targets], lesion, classes, load_subgroups(manifest, name))
    if part == "val":  # they may lack a class, and naming it once must not cost a whole zero
        truth.averaged = np.unique(truth.labels)
    return truth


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
    """On the same validation images: each unbeaten row less every other, in macro F1 and AUROC."""
    drawn = {
        prefix: {key: _drawn(measure, found, truth) for key, found in validated.items()}
        for prefix, measure in (("", "macro_f1"), ("auroc_", "auroc"))
    }
    rows = []
    for ours, theirs in permutations(validated, 2):
        if ours in unbeaten(frontier).set_index(KEY).index:
            row: dict[str, object] = dict(zip(_PAIR, (*ours, *theirs), strict=True))
            for prefix, draws in drawn.items():
                lead = truth.bootstrap.estimate(draws[ours], draws[theirs])
                row |= {prefix + part: lead[part] for part in _ESTIMATE}
            rows.append(row)
    return pd.DataFrame(rows, columns=[*_PAIR, *map("".join, product(drawn, _ESTIMATE))])


def choose(rows: pd.DataFrame, leads: pd.DataFrame) -> Choice:
    """The fastest that is within noise of the best. `rows` are all those within some time."""
    best, gaps = ranked(rows).iloc[0], leads.set_index(_PAIR).sort_index()
    close = [Choice(best, best, None)]
    for _, row in ranked(rows[rows["milliseconds"] < best["milliseconds"]]).iterrows():
        lead = gaps.loc[*best[KEY], *row[KEY]]
        # A few images of a rare class drown macro F1 in noise. AUROC may still tell two apart.
        if not (lead.filter(like="low") > 0).any():
            close.append(Choice(row, best, lead))
    limit = SAME_TIME * min(choice.row["milliseconds"] for choice in close)
    return next(choice for choice in close if choice.row["milliseconds"] <= limit)


def _drawn(measure: str, probabilities: Floats, truth: Truth) -> Floats:
    draw = MEASURES[measure].drawn
    assert draw
    return draw(probabilities, truth)[None]
