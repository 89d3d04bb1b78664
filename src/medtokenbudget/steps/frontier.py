"""Time a study's exported models, and put their scores beside the times."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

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
    read_provenance,
)
from medtokenbudget.evaluation.speed import compare
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.folders import Folder
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.model import Model
from medtokenbudget.serving.runtimes import open_runtime
from medtokenbudget.spreadsheets import read_csv, write_csv

log = logging.getLogger(__name__)

REPEATS = 31
Key = tuple[str, str]  # a model and a runtime


def run(
    out: Path,
    provenance: Path,
    manifest: Path,
    backbone: Folder,
    models: list[Path],
    deployed: list[Key],
    converted: list[Path],
    val: list[Path],
    test: list[Path],
) -> None:
    """`val` and `test` hold probabilities for each of `deployed`, and `converted` ONNX files."""
    record, exported = read_provenance(provenance), {folder.name: folder for folder in models}
    files = dict(zip((key for key in deployed if key[1] != "torch"), converted, strict=True))
    on_val, on_test = _scored(deployed, val), _scored(deployed, test)
    if lacking := ", ".join(sorted({model for model, _ in files.keys() - on_val})):
        log.warning("Warning: these have no ONNX file; logs/convert says why: %s.", lacking)

    val_truth, test_truth = truths(manifest, record["classes"])
    threads = record["compute"]["threads"]
    table = latencies(exported, backbone, {key: files.get(key) for key in on_val}, threads)
    table = table.merge(frontier.scores(on_val, val_truth, "val_"))
    table = table.merge(frontier.scores(on_test, test_truth))
    facts = {"hardware": hardware.describe_cpu(), "threads": threads, "origin": record["origin"]}
    write_csv(frontier.leads(table, on_val, val_truth), out / LEADS)
    write_csv(table.assign(**facts, models=record["models"]), out / FRONTIER)


def _scored(deployed: list[Key], files: list[Path]) -> dict[Key, np.ndarray]:
    loaded = zip(deployed, map(np.load, files), strict=True)
    return {key: probabilities for key, probabilities in loaded if len(probabilities)}


def truths(manifest: Path, classes: list[str]) -> list[Truth]:
    """Of the validation and the test images of the first fold, whose models are exported."""
    table, first = read_csv(manifest / "strict.csv"), load_folds(manifest, "strict")[0]
    parts = replace(first, reported=first.val), first
    return [Truth(table, [part], np.zeros((len(table), 1), bool), classes) for part in parts]


def latencies(
    models: dict[str, Path], backbone: Path, converted: dict[Key, Path | None], threads: int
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
        for (model, runtime), file in converted.items():
            if model == name and (loaded := open_runtime(models[name], backbone, file, threads)):
                runs[runtime] = partial(_classify, loaded, _noise(loaded.image_size))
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
