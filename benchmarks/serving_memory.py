"""Peak memory, mapped files aside, of `mtb predict` and `mtb evaluate` as the images grow.

    python benchmarks/serving_memory.py MODEL

MODEL is an exported model or an ONNX file. The images are noise, at 224 pixels.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from watching import watch

from medtokenbudget import load_model

COUNTS = 100, 10_000


def main(model: Path) -> None:
    classes, generator = load_model(model).classes, np.random.default_rng(0)
    mtb, given = str(Path(sys.executable).with_name("mtb")), str(model.resolve())
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as scratch:
            (images := Path(scratch, "images")).mkdir()
            for number in range(count):
                noise = Image.fromarray(generator.integers(256, size=(8, 8, 3), dtype=np.uint8))
                noise.resize((224, 224)).save(images / f"{number}.jpg")
            rows = (f'{number},"{classes[number % len(classes)]}"\n' for number in range(count))
            Path(scratch, "labels.csv").write_text("image,label\n" + "".join(rows))
            labelled = ["--images", "images", "--labels", "labels.csv"]
            for command, options in {"predict": ["images"], "evaluate": labelled}.items():
                _, peaks = watch([mtb, command, given, *options], Path(scratch))
                print(f"{command}, {count:,} images: {1000 * peaks['main']:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
