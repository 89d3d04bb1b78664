"""Time the methods that save the backbone's work, against stock timm."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

import torch
from safetensors.torch import load_file

from medtokenbudget import hardware
from medtokenbudget.backbone.loading import keep_blocks, load_backbone
from medtokenbudget.evaluation.provenance import SPEED, read_provenance
from medtokenbudget.evaluation.speed import throughput_and_latency
from medtokenbudget.folders import Folder
from medtokenbudget.methods.observation import build
from medtokenbudget.methods.registry import UNREDUCED, method_name, method_spec
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.card import WEIGHTS, read_card
from medtokenbudget.spreadsheets import read_csv, write_csv

BATCH, REPEATS = 16, 5


def run(
    out: Path, provenance: Path, evaluation: Folder, backbone: Folder, models: list[Path]
) -> None:
    """With the study's backbone, priors, precision and threads. `models` are its exported ones."""
    record, exported = read_provenance(provenance), {folder.name: folder for folder in models}
    rows = read_csv(evaluation / "merging.csv")[["method", "budget", "gflops"]].drop_duplicates()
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
        images = _noise(card.preprocessing.image_size, compute)
        runs[f"{method} {keep}"] = partial(_on, fast.to(compute.device, compute.dtype), images)
    timings = throughput_and_latency(runs, _noise(size, compute), REPEATS).set_axis(rows.index)
    table = rows.join(timings).assign(batch=BATCH, hardware=hardware.describe(), **vars(compute))
    write_csv(table, out / SPEED)


@cache
def _noise(size: int, compute: Compute) -> torch.Tensor:
    return torch.randn(BATCH, 3, size, size).to(compute.device, compute.dtype)


def _on(model: torch.nn.Module, images: torch.Tensor, batch: torch.Tensor) -> object:
    """As many images as `batch` has, of the size that the model takes."""
    return model(images[: len(batch)])
