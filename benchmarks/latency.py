"""ViT-S/16 under merging, for one image: speed-ups over stock timm in fp32, as a Markdown table.

    python benchmarks/latency.py

Weights and pixels are random. The models take turns, from pixels to probabilities.
"""

from functools import partial
from typing import Any

import timm
import torch
import typer
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget import accelerate, hardware
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.evaluation.speed import compare
from medtokenbudget.result_files import RUNTIMES
from medtokenbudget.serving.onnx_file import INPUT, open_session
from medtokenbudget.serving.onnx_graph import to_onnx
from medtokenbudget.serving.predictor import Predictor

METHODS = ("tome", "spatial_tome")
SIZE = 224


class OwnHead(Predictor):
    def __init__(self, vit: VisionTransformer, model: nn.Module) -> None:
        super().__init__(vit)
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor, None]:
        return self.model(normalise(pixels, self.backbone)).softmax(-1), None


def run(session: Any, pixels: Tensor) -> object:
    return session.run(None, {INPUT: pixels.numpy()})


def main(r: int = 13, threads: int = 1, repeats: int = 41) -> None:
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    vit = timm.create_model("vit_small_patch16_224").eval().requires_grad_(False)
    models = {"stock": vit} | {method: accelerate(vit, method, r=r) for method in METHODS}
    runs = {}
    for name, model in models.items():
        runs[f"{name} torch"] = predictor = OwnHead(vit, model)
        for runtime in ("onnx", "int8"):
            graph = to_onnx(predictor, SIZE, vit.num_classes, runtime == "int8").SerializeToString()
            runs[f"{name} {runtime}"] = partial(run, open_session(graph, threads))
    timings = compare(runs, torch.randint(256, (1, SIZE, SIZE, 3), dtype=torch.uint8), repeats)

    cell = "{speed_up:.2f} ({speed_up_q25:.2f} to {speed_up_q75:.2f}) |".format_map
    print(f"{hardware.describe()}; {threads} thread(s). Stock: {timings['ms'].iloc[0]:.0f} ms.\n")
    print("| Model |", *(f"{label} |" for label in RUNTIMES.values()))
    print("|---" * (1 + len(RUNTIMES)) + "|")
    for name in models:
        print(f"| {name} |", *(cell(timings.loc[f"{name} {runtime}"]) for runtime in RUNTIMES))


if __name__ == "__main__":
    typer.run(main)
