"""Predict with each seed's linear classifier."""

from pathlib import Path

import numpy as np

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.encodings import (
    classify,
    own_head_layer,
    read_encoded,
    read_epochs,
    read_pooled,
    read_probe,
    stored_fields,
)
from medtokenbudget.evaluation.predictions import Array, Run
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
    rows = targets.reported if targets else slice(None)

    def stacked(field: str) -> Array:
        return np.stack([read_encoded(encoded, field, index)[rows] for index in range(len(keeps))])

    def layers(variant: int) -> list[dict[str, Array]]:
        if own_head:  # nothing is fitted, so every seed agrees
            return [own_head_layer(own_head)] * len(run.seeds)
        return [read_probe(probe, variant) for probe in probes or []]

    def probabilities(variant: int, layer: dict[str, Array]) -> Array:
        return classify(read_pooled(encoded, variant, layer.get("queries"))[rows], layer)

    traces = {"owners", "attention"}.intersection(stored_fields(encoded[0]))
    arrays = {field: stacked(field)[:, None] for field in traces}
    arrays["gflops"] = stacked("gflops")[:, :1]
    found = [[probabilities(i, layer) for layer in layers(i)] for i in range(len(keeps))]
    arrays["probabilities"] = targets.as_labelled(np.array(found)) if targets else np.array(found)
    by_seed = zip(run.seeds, probes or [], strict=False)
    epochs = [row for seed, probe in by_seed for row in read_epochs(probe, seed, fold, keeps)]
    run.write(out, keeps, arrays, epochs)
