"""A linear classifier, on what a frozen backbone has encoded under a method."""

import json
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation import encodings
from medtokenbudget.prediction import OfSeed, Request


def predict(
    request: Request, own_head: list[int | None] | None, every_image: bool
) -> Iterator[OfSeed]:
    """Without `every_image`, only the reported ones were encoded."""
    shards, targets = request.passes, Targets.load(request.targets)
    rows, variants = targets.reported if every_image else slice(None), range(len(request.budgets))

    def stacked(field: str) -> NDArray[Any]:
        return np.stack([encodings.read_encoded(shards, field, index)[rows] for index in variants])

    def probabilities(probe: Path | None, variant: int) -> NDArray[Any]:
        layer = encodings.own_head_layer(own_head or [])
        layer = encodings.read_variant(probe, variant) if probe else layer
        pooled = encodings.read_pooled(shards, variant, layer.get("queries"))[rows]
        return targets.as_labelled(encodings.classify(pooled, layer))

    traces = {"owners", "attention"}.intersection(encodings.stored_fields(shards[0]))
    shared = {field: stacked(field) for field in traces} | {"gflops": stacked("gflops")[:, 0]}
    for probe in request.by_seed().values():
        found = np.stack([probabilities(probe, variant) for variant in variants])
        epochs = [*_epochs(probe, request.budgets)] if probe else []
        yield OfSeed(shared | {"probabilities": found}, epochs)


def _epochs(probe: Path, keeps: list[float]) -> Iterator[dict[str, Any]]:
    """The training curve of each keep's classifier. Where there is only one, it serves all."""
    histories = json.loads(probe.with_name("histories.json").read_bytes())
    for variant, (keep, history) in enumerate(zip(keeps, cycle(histories))):
        named: dict[str, Any] = {"budget": keep}
        if (queries := encodings.read_variant(probe, variant).get("queries")) is not None:
            named["pooling"] = "learned" if queries.any() else "mean"
        yield from (named | epoch for epoch in history)
