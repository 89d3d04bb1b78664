"""Timing a study's exported models against stock timm."""

from collections.abc import Callable, Iterable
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
from medtokenbudget.evaluation.frontier import KEY
from medtokenbudget.evaluation.speed import compare
from medtokenbudget.methods.observation import build
from medtokenbudget.methods.registry import UNREDUCED, method_name, method_spec
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.card import WEIGHTS, read_card
from medtokenbudget.serving.model import Model
from medtokenbudget.serving.predictor import load_predictor
from medtokenbudget.serving.runtimes import open_runtime
from medtokenbudget.spreadsheets import read_csv

BATCH, BATCH_REPEATS, REPEATS = 16, 5, 31
Key = tuple[str, str]  # a model and a runtime
_TIMES = ["ms", "speed_up", "speed_up_q25", "speed_up_q75"]


def latencies(
    groups: Iterable[list[Model]], backbone: Path, threads: int, stock_ms: float | None = None
) -> pd.DataFrame:
    """A row for each model: one image on the CPU, from pixels to probabilities.

    One group is held at a time, and takes turns with stock timm. Milliseconds are the stock model's
    over the speed-up, so a drifting machine favours no model.
    """
    Compute(threads=threads).activate()
    vit, tables = study_backbone(backbone), []
    image = torch.from_numpy(_noise(vit.patch_embed.img_size[0]))
    for models in groups:
        runs: dict[str, Callable[[torch.Tensor], object]] = {
            "stock": lambda pixels: vit(normalise(pixels, vit))
        }
        for number, model in enumerate(models):
            runs[str(number)] = partial(_classify, model, _noise(model.image_size))
        tables.append(compare(runs, image, REPEATS).drop(columns="images_per_second"))
    table = pd.concat(tables)
    table["ms"] = (stock_ms or table["ms"][["stock"]].median()) / table["speed_up"]
    return table.drop("stock").reset_index(drop=True)


def speeds(
    rows: pd.DataFrame, record: dict[str, Any], backbone: Path, exported: dict[str, Path]
) -> pd.DataFrame:
    """Each row's `method` and `budget`, timed in batches and for one image."""
    in_batches = throughputs(rows, record, backbone, exported)
    one_by_one = ([at_keep(exported[name], keep, backbone)] for name, keep, _ in rows.to_numpy())
    one_image = latencies(one_by_one, backbone, record["compute"]["threads"])
    one_image = one_image.assign(device="cpu", precision="fp32").add_prefix("latency_")
    return rows.join([timings.set_axis(rows.index) for timings in (in_batches, one_image)])


def at_keep(folder: Path, keep: float, backbone: Path) -> Model:
    """An exported model in fp32, at any `keep`. Its answers are right only at its own."""
    card = read_card(folder).model_copy(update={"budget": keep, "precision": "fp32"})
    return Model(card, load_predictor(folder, card, backbone, trust_code=True).run)


def _noise(size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(1, size, size, 3), dtype=np.uint8)


def _classify(model: Model, pixels: np.ndarray, _: torch.Tensor) -> object:
    """It takes pixels of its own size in place of the stock model's."""
    return model._run(pixels)


def throughputs(
    rows: pd.DataFrame, record: dict[str, Any], backbone: Path, exported: dict[str, Path]
) -> pd.DataFrame:
    """Of each row's `method` and `budget` in batches, with the `compute` of `record`."""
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
    timings = compare(runs, _normal(size, compute), BATCH_REPEATS).drop(columns="ms")
    return timings.assign(batch=BATCH, hardware=hardware.describe(), **vars(compute))


@cache
def _normal(size: int, compute: Compute) -> torch.Tensor:
    return torch.randn(BATCH, 3, size, size).to(compute.device, compute.dtype)


def _on(model: torch.nn.Module, images: torch.Tensor, _: torch.Tensor) -> object:
    """It takes images of its own size in place of the stock model's."""
    return model(images)


def frontier_times(
    runtimes: dict[Key, Path | None],
    exported: dict[str, Path],
    backbone: Path,
    threads: int,
    speed: Path | None,
) -> pd.DataFrame:
    """What speed.csv has timed in torch is not timed again, so that a model has one time."""
    times, stock_ms = {}, None
    for row in read_csv(speed).to_dict("records") if speed else []:
        stock_ms = row["latency_ms"] * row["latency_speed_up"]
        if row["budget"] == read_card(exported[row["method"]]).budget:
            times[row["method"], "torch"] = [row[f"latency_{name}"] for name in _TIMES]
    left = [key for key in runtimes if key not in times]

    def loaded(name: str) -> list[Model]:
        files = (runtimes[key] for key in left if key[0] == name)
        return [*filter(None, (open_runtime(exported[name], backbone, f, threads) for f in files))]

    names = dict.fromkeys(name for name, _ in runtimes)
    measured = latencies(map(loaded, names), backbone, threads, stock_ms)[_TIMES]
    times |= zip(left, measured.to_numpy().tolist(), strict=True)
    rows = [[*key, *times[key]] for key in runtimes]
    return pd.DataFrame(rows, columns=[*KEY, "milliseconds", *_TIMES[1:]])
