"""A finished study's `lats_early` and its control against the unreduced model, image to logits.

    python benchmarks/early.py results/ham10000_merging

All are the exported models, in the study's precision, with their classifier as the head. The
unreduced model is stock timm.
"""

from pathlib import Path

import torch
import typer
from safetensors.torch import load_file
from torch import Tensor

from medtokenbudget import hardware, load_backbone
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.evaluation.speed import throughput_and_latency
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.card import WEIGHTS, read_card
from medtokenbudget.serving.predictor import load_predictor


def main(results: Path, batch: int = 16, repeats: int = 31) -> None:
    exported, checkpoint = results / "models", Path("work", results.name, "backbone")
    card, head = read_card(exported / "vanilla"), load_file(exported / "vanilla" / WEIGHTS)
    size, dtype = card.preprocessing.image_size, Compute(precision=card.precision).dtype
    model = load_backbone(checkpoint, size).to(dtype)

    def stock(pixels: Tensor) -> Tensor:
        tokens = model.forward_features(normalise(pixels, model).to(dtype)).float()
        pooled = torch.cat([tokens[:, 0], tokens[:, model.num_prefix_tokens :].mean(1)], dim=1)
        return pooled @ head["weight"].T + head["bias"]

    models = {"vanilla": stock} | {
        name: load_predictor(exported / name, read_card(exported / name), checkpoint)
        for name in ("lats_early", "downscale_matched")
        if (exported / name).exists()
    }
    pixels = torch.randint(256, (batch, size, size, 3), dtype=torch.uint8)
    print(f"{hardware.describe()}; {card.precision}, one thread, batch {batch}")
    print(throughput_and_latency(models, pixels, repeats).round(2).T)


if __name__ == "__main__":
    typer.run(main)
