"""Time a finished study's exported models, and put their scores beside the times.

`python -m medtokenbudget.pipeline.frontier results/<study> FILE...` takes a file of each entry of
the steps `convert` and `score`. Timings differ from run to run, so they have no key.
"""

import logging
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from medtokenbudget import hardware
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.backbone.passes import study_backbone
from medtokenbudget.data.targets import load_folds
from medtokenbudget.evaluation import frontier
from medtokenbudget.evaluation.provenance import (
    FRONTIER,
    LEADS,
    PROVENANCE,
    artifacts,
    read_provenance,
)
from medtokenbudget.evaluation.speed import compare
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.messages import plain_errors
from medtokenbudget.pipeline.steps.score import PROBABILITIES
from medtokenbudget.pipeline.store import Store
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.model import Model
from medtokenbudget.serving.runtimes import open_runtime
from medtokenbudget.spreadsheets import read_csv, write_csv

log = logging.getLogger(__name__)

REPEATS = 31
Key = tuple[str, str]  # a model and a runtime


def measure(folder: Path, entries: list[Path]) -> None:
    record = read_provenance(folder / PROVENANCE)
    converted, scored = {}, defaultdict[str, dict[Key, Any]](dict)
    for entry in entries:  # named <study>-<model>-<runtime>-<key>, with a part before a score's key
        model, runtime, *part, _ = entry.name.removeprefix(f"{folder.name}-").split("-")
        if not part:
            converted[model, runtime] = entry
        elif (entry / PROBABILITIES).exists():
            scored[part[0]][model, runtime] = np.load(entry / PROBABILITIES)
    if lacking := ", ".join(sorted({key[0] for key in converted.keys() - scored["val"]})):
        log.warning("Warning: these have no ONNX file; logs/convert says why: %s.", lacking)

    (manifest,), (backbone,) = (artifacts(folder, record, s) for s in ("manifest", "backbone"))
    val, test = truths(manifest, record["classes"])
    threads = record["compute"]["threads"]
    table = latencies(
        folder / "models", backbone, {k: converted.get(k) for k in scored["val"]}, threads
    )
    table = table.merge(frontier.scores(scored["val"], val, "val_"))
    table = table.merge(frontier.scores(scored["test"], test))
    facts = {"hardware": hardware.describe_cpu(), "threads": threads, "origin": record["origin"]}
    write_csv(frontier.leads(table, scored["val"], val), folder / LEADS)
    write_csv(table.assign(**facts, models=record["models"]), folder / FRONTIER)


def truths(manifest: Path, classes: list[str]) -> list[Truth]:
    """Of the validation and the test images of the first fold, whose models are exported."""
    table, first = read_csv(manifest / "strict.csv"), load_folds(manifest, "strict")[0]
    parts = replace(first, reported=first.val), first
    return [Truth(table, [part], np.zeros((len(table), 1), bool), classes) for part in parts]


def latencies(
    models: Path, backbone: Path, converted: dict[Key, Path | None], threads: int
) -> pd.DataFrame:
    """On the CPU. One model is held at a time, and its runtimes take turns with stock timm.

    Milliseconds are the stock model's over the speed-up, so a drifting machine favours no model.
    """
    Compute(threads=threads).activate()
    vit, tables = study_backbone(backbone), []
    image = torch.from_numpy(_noise(vit.patch_embed.img_size[0]))
    for name in dict.fromkeys(model for model, _ in converted):
        runs: dict[str, Callable[[torch.Tensor], object]] = {
            "stock": lambda pixels: vit(normalise(pixels, vit))
        }
        for (model, runtime), entry in converted.items():
            if model == name and (own := open_runtime(models / name, backbone, entry, threads)):
                runs[runtime] = partial(_classify, own, _noise(own.image_size))
        timings = compare(runs, image, REPEATS).drop(columns="images_per_second")
        tables.append(timings.reset_index(names="runtime").assign(model=name))
    table = pd.concat(tables).rename(columns={"ms": "milliseconds"})
    stock = table["runtime"] == "stock"
    table["milliseconds"] = table["milliseconds"][stock].median() / table["speed_up"]
    return table[~stock].set_index(frontier.KEY).reset_index()


def _noise(size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(1, size, size, 3), dtype=np.uint8)


def _classify(model: Model, pixels: np.ndarray, _: torch.Tensor) -> object:
    """It takes pixels of its own size in place of the stock model's."""
    return model._run(pixels)


@plain_errors()
def main(folder: str, *files: str) -> None:
    entries = [Path(file).parent for file in files]
    with (store := Store(entries[0].parents[1])).hold():
        store.verify(entries)
        measure(Path(folder), entries)


if __name__ == "__main__":
    main(*sys.argv[1:])
