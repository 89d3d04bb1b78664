"""Choose the priors on validation images."""

import json
from pathlib import Path

import numpy as np

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.encodings import classify, own_head_layer, read_encoded, read_probe
from medtokenbudget.folders import Folder
from medtokenbudget.methods.priors import Setting


def run(
    out: Path,
    trials: Folder,
    probe: Folder | None,
    own_head: list[int | None] | None,
    targets: Path,
    rows: Path,
    settings: list[Setting],
) -> None:
    """`trials` holds the images at `rows`, encoded under each of `settings`."""
    labels = Targets.load(targets).labels[json.loads(rows.read_bytes())]
    records, layer = [], read_probe(probe, 0) if probe else own_head_layer(own_head or [])
    for index, setting in enumerate(settings):
        probabilities = classify(read_encoded([trials], "pooled", index), layer).astype(float)
        given = probabilities[np.arange(len(labels)), labels].clip(1e-30)
        accuracy = 100 * (probabilities.argmax(1) == labels).mean()
        records.append({**setting, "log_loss": -np.log(given).mean(), "accuracy": accuracy})
    (out / "trials.json").write_text(json.dumps({"trials": records}))
    np.save(out / "owners.npy", [read_encoded([trials], "owners", i) for i in range(len(settings))])
