"""Choose each Spatial-ToMe variant's priors by log-loss on validation images."""

import json
from pathlib import Path

import numpy as np

from medtokenbudget.data.targets import Targets
from medtokenbudget.evaluation.encodings import classify, read_encoded


def run(
    out: Path,
    trials: list[tuple[dict[str, float], Path]],
    eligible: dict[str, list[int]],
    probe: Path,
    targets: Path,
    rows: Path,
) -> None:
    """`trials` pairs settings with their encoding; `eligible` has each method's among them."""
    labels = Targets.load(targets).labels[json.loads(rows.read_bytes())]
    records = []
    for settings, folder in trials:
        probabilities = classify(read_encoded([folder], "pooled"), probe).astype(float)
        given = probabilities[np.arange(len(labels)), labels].clip(1e-30)
        accuracy = 100 * (probabilities.argmax(1) == labels).mean()
        records.append(settings | {"log_loss": -np.log(given).mean(), "accuracy": accuracy})
    chosen = {m: min(own, key=lambda i: records[i]["log_loss"]) for m, own in eligible.items()}
    for method, index in chosen.items():
        (out / f"{method}.json").write_text(json.dumps(trials[index][0]))
    (out / "trials.json").write_text(json.dumps({"trials": records, "chosen": chosen}))
    owners = np.stack([read_encoded([folder], "owners") for _, folder in trials])
    np.save(out / "owners.npy", owners)
