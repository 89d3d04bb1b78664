"""Timing a study's exported models, from pixels to probabilities, against stock timm."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from medtokenbudget import hardware
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.backbone.passes import study_backbone
from medtokenbudget.evaluation.frontier import KEY
from medtokenbudget.evaluation.speed import compare
from medtokenbudget.runtime import Compute, generator_for
from medtokenbudget.serving.card import read_card
from medtokenbudget.serving.predictor import load_predictor
from medtokenbudget.serving.runtimes import open_runtime
from medtokenbudget.spreadsheets import read_csv

BATCH = 16
TURNS = {1: 31, BATCH: 5}  # by the size of the batch
Key = tuple[str, str]  # a model and a runtime
Timed = tuple[Callable[[Any], object], int]  # a model, and the side of its images
_TIMES = ["ms", "speed_up", "speed_up_q25", "speed_up_q75"]


class Exported(NamedTuple):
    folder: Path
    backbone: Path


def by_name(models: list[Path], backbones: list[Path]) -> dict[str, Exported]:
    return {pair[0].name: Exported(*pair) for pair in zip(models, backbones, strict=True)}


def measure(
    groups: Iterable[list[Timed]],
    backbone: Path,
    compute: Compute,
    batch: int,
    stock_ms: float | None = None,
) -> pd.DataFrame:
    """A row for each model. One group is held at a time, and takes turns with the stock model.

    Milliseconds are the stock model's over the speed-up, so a drifting machine favours no model.
    """
    compute.activate()
    vit, tables = study_backbone(backbone).to(compute.device, compute.dtype), []

    def noise(size: int) -> Tensor:
        shape, generator = (batch, size, size, 3), generator_for("timing")
        return torch.randint(256, shape, generator=generator, dtype=torch.uint8).to(compute.device)

    for models in groups:
        runs: dict[str, Callable[[Tensor], object]] = {
            "stock": lambda pixels: vit(normalise(pixels, vit).to(compute.dtype))
        }
        for number, (model, size) in enumerate(models):
            runs[str(number)] = partial(_in_place_of, model, noise(size))
        tables.append(compare(runs, noise(vit.patch_embed.img_size[0]), TURNS[batch]))
    table = pd.concat(tables)
    table["ms"] = (stock_ms or table["ms"][["stock"]].median()) / table["speed_up"]
    table["images_per_second"] = 1000 * batch / table["ms"]
    return table.drop("stock").reset_index(drop=True)


def _in_place_of(model: Callable[[Tensor], object], pixels: Tensor, _: Tensor) -> object:
    """It takes pixels of its own size, and not the stock model's."""
    return model(pixels)


def speeds(
    rows: pd.DataFrame, record: dict[str, Any], backbone: Path, exported: dict[str, Exported]
) -> pd.DataFrame:
    """Each row's `method` and `budget`: in batches as the study ran, and one image on the CPU."""

    def models(compute: Compute) -> Iterator[list[Timed]]:
        for name, keep in rows[["method", "budget"]].to_numpy():
            folder, weights = exported[name]
            # Its answers are right only at its own keep, but it takes as long.
            changes = {"budget": keep, "precision": compute.precision}
            card = read_card(folder).model_copy(update=changes)
            predictor = load_predictor(folder, card, weights, trust_code=True)
            yield [(predictor.to(compute.device), card.preprocessing.image_size)]

    as_run, on_cpu = Compute(**record["compute"]), Compute(threads=record["compute"]["threads"])
    in_batches = measure(models(as_run), backbone, as_run, BATCH).drop(columns="ms")
    in_batches = in_batches.assign(batch=BATCH, hardware=hardware.describe(), **vars(as_run))
    one_image = measure(models(on_cpu), backbone, on_cpu, 1)[_TIMES]
    one_image = one_image.assign(device="cpu", precision="fp32").add_prefix("latency_")
    return rows.join([timings.set_axis(rows.index) for timings in (in_batches, one_image)])


def frontier_times(
    runtimes: dict[Key, Path | None],
    exported: dict[str, Exported],
    backbone: Path,
    threads: int,
    speed: Path | None,
) -> pd.DataFrame:
    """What speed.csv has timed in torch is not timed again, so that a model has one time."""
    times, stock_ms = {}, None
    for row in read_csv(speed).to_dict("records") if speed else []:
        stock_ms = row["latency_ms"] * row["latency_speed_up"]
        if row["budget"] == read_card(exported[row["method"]].folder).budget:
            times[row["method"], "torch"] = [row[f"latency_{name}"] for name in _TIMES]
    left = [key for key in runtimes if key not in times]

    def loaded(name: str) -> list[Timed]:
        files = (runtimes[key] for key in left if key[0] == name)
        models = filter(None, (open_runtime(*exported[name], file, threads) for file in files))
        return [(partial(_from_tensor, model._run), model.image_size) for model in models]

    groups = map(loaded, dict.fromkeys(name for name, _ in runtimes))
    measured = measure(groups, backbone, Compute(threads=threads), 1, stock_ms)[_TIMES]
    times |= zip(left, measured.to_numpy().tolist(), strict=True)
    rows = [[*key, *times[key]] for key in runtimes]
    return pd.DataFrame(rows, columns=[*KEY, "milliseconds", *_TIMES[1:]])


def _from_tensor(run: Callable[[Any], object], pixels: Tensor) -> object:
    return run(pixels.numpy())
