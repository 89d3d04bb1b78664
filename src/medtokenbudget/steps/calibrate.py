"""Calibrate a model, and choose its threshold."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from medtokenbudget.evaluation.calibration import fit_temperature, tempered
from medtokenbudget.evaluation.frontier import truth_of
from medtokenbudget.evaluation.threshold import Threshold, lowest_flagged, promised
from medtokenbudget.pipeline.publishing import files_in
from medtokenbudget.result_files import RUNTIMES
from medtokenbudget.serving.card import read_card, save_card


def run(
    out: Path, model: Path, scores: list[Path], manifest: Path, point: dict[str, Any] | None
) -> None:
    """`scores` are the probabilities of the validation images in each runtime."""
    card, truth = read_card(model), truth_of(manifest, "val")
    found = {name: p for name, p in zip(RUNTIMES, map(np.load, scores), strict=True) if len(p)}
    card.temperature = fit_temperature(truth.labels, found["torch"])
    card.precision = "fp32"  # in which it was scored
    if point:
        label, sensitivity = card.classes.index(point["class"]), point["sensitivity"]
        rows = np.flatnonzero(truth.labels == label)
        rows = rows[np.unique(truth.groups[rows], return_index=True)[1]]  # one image a group
        by_runtime = {
            name: lowest_flagged(tempered(p, card.temperature)[rows, label].tolist(), sensitivity)
            for name, p in found.items()
        }
        card.threshold = Threshold(
            positive=point["class"],
            sensitivity=sensitivity,
            promised=promised(len(rows), sensitivity),
            probability=by_runtime["torch"],
            by_runtime=by_runtime,
        )
    for name, file in files_in(model).items():
        shutil.copyfile(file, out / name)
    save_card(out, card)
