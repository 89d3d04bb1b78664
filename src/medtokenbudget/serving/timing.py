"""Timing a study's exported models against stock timm."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file

from medtokenbudget import hardware
from medtokenbudget.backbone.loading import keep_blocks, load_backbone, normalise
from medtokenbudget.backbone.passes import study_backbone
from medtokenbudget.evaluation import frontier
from medtokenbudget.evaluation.speed import compare, throughput_and_latency
from medtokenbudget.methods.observation import build
from medtokenbudget.methods.registry import UNREDUCED, method_name, method_spec
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.card import WEIGHTS, read_card
from medtokenbudget.serving.model import Model
from medtokenbudget.serving.runtimes import open_runtime

BATCH, BATCH_REPEATS, REPEATS = 16, 5, 31
Key = tuple[str, str]  # a model and a runtime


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


def throughputs(
    rows: pd.DataFrame, record: dict[str, Any], backbone: Path, exported: dict[str, Path]
) -> pd.DataFrame:
    """Of each row's `method` and `budget`, with the precision and threads of `record`."""
    compute, size = Compute(**record["compute"]), record["study"]["image_size"]
    compute.activate()
    model = load_backbone(backbone, size)
    if not record["study"]["keep_head"]:
        model.global_pool = "avg"  # as the study's classifier does, need every token at the end
    specs = {method_name(entry): method_spec(entry) for entry in record["study"]["methods"]}
    candidates = record["study"]["fine_tuning"]
    specs |= {name: method_spec(candidates[name]["method"]) for name in candidates}
    model.to(compute.device, compute.dtype)
    runs: dict[str, Callable[[torch.Tensor], object]] = {UNREDUCED: model}
    for method, keep in rows[["method", "budget"]].to_numpy()[1:]:
        spec, folder = specs[method], exported[method]
        card, learned = read_card(folder), load_file(folder / WEIGHTS)
        vit = keep_blocks(deepcopy(model), card.blocks) if method in candidates else model
        fast = build(vit, spec.target, keep, card.options, learned if spec.masks else None)
        images = _normal(card.preprocessing.image_size, compute)
        runs[f"{method} {keep}"] = partial(_on, fast.to(compute.device, compute.dtype), images)
    timings = throughput_and_latency(runs, _normal(size, compute), BATCH_REPEATS).set_axis(
        rows.index
    )
    return rows.join(timings).assign(batch=BATCH, hardware=hardware.describe(), **vars(compute))


@cache
def _normal(size: int, compute: Compute) -> torch.Tensor:
    return torch.randn(BATCH, 3, size, size).to(compute.device, compute.dtype)


def _on(model: torch.nn.Module, images: torch.Tensor, batch: torch.Tensor) -> object:
    """As many images as `batch` has, of the size that the model takes."""
    return model(images[: len(batch)])
