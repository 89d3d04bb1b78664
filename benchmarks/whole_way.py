"""ONNX files against stock DINOv2-S in fp32, for one image on one thread, as a Markdown table.

    python benchmarks/whole_way.py IMAGE MODEL.onnx...

Each is timed from its own input, from the image's pixels, and from its file. The stock model is
always given its input, so it pays for neither the resize nor the decoding.
"""

from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
import typer
from PIL import Image
from torch import Tensor

from medtokenbudget import hardware
from medtokenbudget.evaluation.speed import compare
from medtokenbudget.serving.model import Model, Picture
from medtokenbudget.serving.onnx_file import open_onnx

SIZE = 224


def predict(model: Model, image: Picture, _: Tensor) -> object:
    return model.predict([image])


def main(image: Path, models: list[Path], repeats: int = 101) -> None:
    torch.set_num_threads(1)
    stock = timm.create_model("vit_small_patch14_dinov2", img_size=SIZE).eval()
    decoded = Image.open(image).convert("RGB")
    print(f"{hardware.describe()}. The image has {decoded.width} x {decoded.height} pixels.\n")
    print("| Model | Stock | From its input | With the resize | With decoding too |")
    print("|---" * 5 + "|")
    for file in models:
        model = Model(*open_onnx(file, threads=1))
        resized = decoded.resize((model.image_size, model.image_size))
        starts = {"input": np.asarray(resized), "pixels": np.asarray(decoded), "file": image}
        runs = {name: partial(predict, model, start) for name, start in starts.items()}
        timings = compare({"stock": stock, **runs}, torch.randn(1, 3, SIZE, SIZE), repeats)
        cells = (f"{row.speed_up:.0f} ({row.ms:.1f} ms) |" for row in timings.itertuples())
        print(f"| {file.stem} |", *cells)


if __name__ == "__main__":
    typer.run(main)
