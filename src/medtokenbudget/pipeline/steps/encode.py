"""Run the backbone on some images while a method cuts its tokens, keeping only what is pooled."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from medtokenbudget.backbone.loading import load_backbone
from medtokenbudget.backbone.pixels import normalise
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import read_batches
from medtokenbudget.errors import UserError
from medtokenbudget.merging.base import observe
from medtokenbudget.merging.cost import count_gflops
from medtokenbudget.pipeline.importing import resolve
from medtokenbudget.runtime import Compute


def run(
    out: Path,
    images: Path,
    listing: Path,
    backbone: Path,
    image_size: int,
    method: str,
    options: dict[str, Any] | Path,
    keep: float,
    compute: Compute,
) -> None:
    """Writes the fields of an `Observation`, and `gflops`. Tuned `options` come as a JSON file."""
    compute.activate()
    model = load_backbone(backbone, image_size)
    settings = json.loads(options.read_bytes()) if isinstance(options, Path) else options
    fast = resolve(method)(model, keep, **settings)
    gflops = count_gflops(fast, image_size)
    fast.to(compute.device, compute.dtype)

    files, listed = ImageFiles(images), json.loads(listing.read_bytes())
    size = 64 if compute.device == "cuda" else 8 * compute.threads
    parts = defaultdict(list)
    for pixels in read_batches(files, listed, image_size, size):
        batch = normalise(torch.from_numpy(pixels), model)
        seen = observe(fast, batch.to(compute.device, compute.dtype))
        parts["pooled"].append(seen.pooled.half().cpu())
        parts["owners"].append(seen.owners.short().cpu())
        parts["attention"].append(seen.attention.cpu())
    tensors = {name: torch.cat(part) for name, part in parts.items()}
    if not tensors["pooled"].isfinite().all():
        raise UserError("The backbone's features are not finite in float16.")
    (out / "encoded.safetensors").write_bytes(save(tensors | {"gflops": torch.tensor([gflops])}))
