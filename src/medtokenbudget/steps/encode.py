"""Run the backbone while a method cuts its tokens."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from medtokenbudget.backbone.extraction import batch_size
from medtokenbudget.backbone.passes import Pass
from medtokenbudget.evaluation.encodings import look_name, read_variant
from medtokenbudget.methods.observation import build, count_gflops, observe_batches
from medtokenbudget.methods.priors import tuned_in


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
    """A variant is a `keep` and the method's options, to which `tuning` adds the best `priors`."""
    vit, compute = shard.vit, shard.compute
    tuned = tuned_in(tuning, priors)
    models = [
        build(vit, method, keep, options | tuned, read_variant(scorer, index) if scorer else None)
        for index, (keep, options) in enumerate(variants)
    ]
    gflops = torch.tensor([count_gflops(fast.trace, shard.size) for fast in models])
    batches = shard.batches(batch_size(vit, compute, per_thread=8))
    tensors, looks = observe_batches(models, batches, compute, keep_head, store_looks)
    tensors["gflops"] = gflops[:, None].repeat(1, len(shard.listed))
    tensors |= {look_name(*key): tokens for key, tokens in looks.items()}
    (out / "encoded.safetensors").write_bytes(save(tensors))
