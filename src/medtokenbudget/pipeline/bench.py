"""Time a finished study's methods: `python -m medtokenbudget.pipeline.bench results/<study>`.

Timings differ from run to run, so they have no key: they go straight to the results folder.
"""

import sys
from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

import pandas as pd
import torch
from safetensors.torch import load_file

from medtokenbudget import hardware
from medtokenbudget.backbone.loading import keep_blocks, load_backbone
from medtokenbudget.evaluation.provenance import PROVENANCE, SPEED, artifacts, read_provenance
from medtokenbudget.evaluation.speed import throughput_and_latency
from medtokenbudget.messages import plain_errors
from medtokenbudget.methods.observation import build
from medtokenbudget.methods.registry import UNREDUCED, method_name, method_spec
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.card import WEIGHTS, read_card
from medtokenbudget.spreadsheets import read_csv, write_csv

BATCH, REPEATS = 16, 5


def time_study(folder: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """Against stock timm, with the study's backbone, priors, precision and threads."""
    record = read_provenance(folder / PROVENANCE)
    compute, size = Compute(**record["compute"]), record["study"]["image_size"]
    compute.activate()
    model = load_backbone(str(artifacts(folder, record, "backbone")[0]), size)
    if not record["study"].get("keep_head"):
        model.global_pool = "avg"  # as the study's classifier does, need every token at the end
    specs = {method_name(entry): method_spec(entry) for entry in record["study"]["methods"]}
    candidates = record["study"].get("fine_tuning", {})
    specs |= {name: method_spec(own["method"]) for name, own in candidates.items()}
    model.to(compute.device, compute.dtype)
    models: dict[str, Callable[[torch.Tensor], object]] = {UNREDUCED: model}
    for method, keep in rows[["method", "budget"]].to_numpy()[1:]:
        spec, exported = specs[method], folder / "models" / method
        card, learned = read_card(exported), load_file(exported / WEIGHTS)
        vit = keep_blocks(deepcopy(model), card.blocks) if method in candidates else model
        fast = build(vit, spec.target, keep, card.options, learned if spec.masks else None)
        images = _noise(card.preprocessing.image_size, compute)
        models[f"{method} {keep}"] = partial(_on, fast.to(compute.device, compute.dtype), images)
    timings = throughput_and_latency(models, _noise(size, compute), REPEATS).set_axis(rows.index)
    return rows.join(timings).assign(batch=BATCH, hardware=hardware.describe(), **vars(compute))


@cache
def _noise(size: int, compute: Compute) -> torch.Tensor:
    return torch.randn(BATCH, 3, size, size).to(compute.device, compute.dtype)


def _on(model: torch.nn.Module, images: torch.Tensor, batch: torch.Tensor) -> object:
    """As many images as `batch` has, of the size that the model takes."""
    return model(images[: len(batch)])


@plain_errors()
def main(folder: Path) -> None:
    rows = read_csv(folder / "merging.csv")[["method", "budget", "gflops"]].drop_duplicates()
    if rows.empty:
        print(f"This study has no method inside the backbone, so it has no {SPEED}.")
    else:
        write_csv(time_study(folder, rows), folder / SPEED)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
