"""Run the backbone on some images while a method cuts its tokens, keeping only what is pooled."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from medtokenbudget.backbone.extraction import batch_size
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.backbone.passes import Pass
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.encodings import look_name, read_variant
from medtokenbudget.methods.observation import STORED_AS, build, count_gflops, observe
from medtokenbudget.methods.priors import tuned_in
from medtokenbudget.runtime import seeded


def run(
    out: Path,
    shard: Pass,
    method: str,
    variants: list[tuple[float, dict[str, Any]]],
    scorer: Path | None,
    tuning: Path | None,
    priors: tuple[str, ...],
    keep_head: bool,
    store_looks: bool = False,
) -> None:
    """Writes `gflops` and the fields of an `Observation`, each [variants, images, ...].

    A variant is a `keep` and the method's options, to which `tuning` adds the best of `priors`.
    With `keep_head`, the model's own logits stand for what is pooled.
    """
    vit, compute = shard.vit, shard.compute
    tuned = tuned_in(tuning, priors)
    models = [
        build(vit, method, keep, options | tuned, read_variant(scorer, index) if scorer else None)
        for index, (keep, options) in enumerate(variants)
    ]
    gflops = torch.tensor([count_gflops(fast, shard.size) for fast in models])
    for fast in models:
        fast.to(compute.device, compute.dtype)

    parts, looks = defaultdict(list), defaultdict(list)
    stored_as = STORED_AS | ({"pooled": torch.float32} if keep_head else {})
    with seeded("encoding"):  # a user's method may draw at random
        for pixels in shard.batches(batch_size(vit, compute, per_thread=8)):
            batch = normalise(pixels.to(compute.device), vit).to(compute.dtype)
            seen = [observe(fast, batch) for fast in models]
            for name, dtype in stored_as.items():
                field = "output" if keep_head and name == "pooled" else name
                if getattr(seen[0], field) is not None:
                    stacked = torch.stack([getattr(own, field) for own in seen])
                    parts[name].append(stacked.to("cpu", dtype))
            for variant, own in enumerate(seen if store_looks else []):
                for number, tokens in enumerate(own.looks):
                    looks[look_name(variant, number)].append(tokens.to("cpu", torch.float16))
    tensors = {name: torch.cat(part, dim=1) for name, part in parts.items()}
    if not tensors["pooled"].isfinite().all():
        raise UserError("The backbone's features are not finite in float16.")
    tensors["gflops"] = gflops[:, None].repeat(1, len(shard.listed))
    tensors |= {name: torch.cat(part) for name, part in looks.items()}
    (out / "encoded.safetensors").write_bytes(save(tensors))
