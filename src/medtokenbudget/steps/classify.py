"""Predict with each seed's linear classifier."""

from pathlib import Path

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.encodings import (
    own_head_layer,
    predict_encoded,
    read_epochs,
    read_probe,
)
from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.folders import Folder


def run(
    out: Path,
    encoded: list[Folder],
    probes: list[Folder] | None,
    own_head: list[int | None] | None,
    among: Path | None,
    fold: int,
    keeps: list[float],
    run: Run,
) -> None:
    """Where `encoded` holds every image, `among` is the targets that say which are reported."""
    targets = Targets.load(among) if among else None
    if own_head:  # nothing is fitted, so every seed agrees
        layers = [[own_head_layer(own_head)] * len(run.seeds)] * len(keeps)
    else:
        layers = [[read_probe(probe, i) for probe in probes or []] for i in range(len(keeps))]
    arrays = predict_encoded(encoded, layers, targets.reported if targets else slice(None))
    if targets:
        arrays["probabilities"] = targets.as_labelled(arrays["probabilities"])
    by_seed = zip(run.seeds, probes or [], strict=False)
    epochs = [row for seed, probe in by_seed for row in read_epochs(probe, seed, fold, keeps)]
    run.write(out, keeps, arrays, epochs)
