"""From which `keep` merging pays: ViT-S/16's speed over stock timm's, as a Markdown table.

    python benchmarks/break_even.py

Weights and images are random, in fp32. The models take turns, and ratios are taken within a turn.
"""

import timm
import torch
import typer

from medtokenbudget import accelerate, hardware
from medtokenbudget.evaluation.speed import throughput_and_latency

METHODS = ("tome", "spatial_tome")
KEEPS = (0.9, 0.8, 0.7, 0.5, 0.3)
BATCH = 16


def main(threads: int = 2, repeats: int = 5) -> None:
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    stock = timm.create_model("vit_small_patch16_224").eval()
    models = {"stock": stock} | {
        f"{method} {keep}": accelerate(stock, method, keep=keep)
        for keep in KEEPS
        for method in METHODS
    }
    timings = throughput_and_latency(models, torch.randn(BATCH, 3, 224, 224), repeats)

    def cell(model: str, column: str) -> str:
        median, low, high = (timings.loc[model, column + end] for end in ("", "_q25", "_q75"))
        return f"{median:.2f} ({low:.2f} to {high:.2f})"

    batches = {1: "latency_speed_up", BATCH: "speed_up"}
    columns = [(method, batch) for batch in batches for method in METHODS]
    print(f"{hardware.describe()}; fp32, {threads} thread(s). Medians, with quartiles.\n")
    print("| `keep` |", *(f"`{method}`, batch {batch} |" for method, batch in columns))
    print("|---" * (1 + len(columns)) + "|")
    for keep in KEEPS:
        cells = (cell(f"{method} {keep}", batches[batch]) for method, batch in columns)
        print(f"| {keep} |", *(f"{text} |" for text in cells))


if __name__ == "__main__":
    typer.run(main)
