"""The whole workflow's time and memory against the number of images, and with nothing to do.

    python benchmarks/scaling.py

Images are noise and the ViT is tiny, so that the pipeline's own costs show.
"""

import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import timm
import yaml
from PIL import Image
from timm.models import save_for_hf
from watching import watch

ROOT = Path(__file__).parents[1]
SIZES = (1_000, 4_000, 10_000)
VIT = {"img_size": 32, "patch_size": 4, "embed_dim": 32, "depth": 2, "num_heads": 2}
STUDY = {
    "title": "Noise",
    "sources": {"images": "images.zip", "labels": "labels.csv", "masks": ["masks.zip"]},
    "backbone": "vit",
    "image_size": 32,
    "shard_size": 1000,
    "epochs": {"lats": 1, "baselines": 1},
    "min_steps": 0,
    "protocols": ["strict"],
    "methods": ["random", "lats"],
}


def prepare(folder: Path, images: int) -> None:
    random = np.random.default_rng(0)
    with ZipFile(folder / "images.zip", "w") as photos, ZipFile(folder / "masks.zip", "w") as masks:
        for number in range(images):
            noise = random.integers(256, size=(32, 32), dtype=np.uint8)
            for archive, pixels in ((photos, noise), (masks, noise > 200)):
                with archive.open(f"{number}.png", "w") as file:
                    Image.fromarray(pixels).save(file, "PNG")
    rows = "".join(f"{number},class{number % 4}\n" for number in range(images))
    (folder / "labels.csv").write_text("image,label\n" + rows)
    model = timm.create_model("vit_tiny_patch16_224", **VIT)
    save_for_hf(model, folder / "vit", model_args=VIT, safe_serialization=True)
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    params |= {"study": "noise", "paper": [], "seeds": [42], "studies": {"noise": STUDY}}
    (folder / "params.yaml").write_text(yaml.safe_dump(params))


def main() -> None:
    command = [sys.executable, "-m", "snakemake", "all", "--cores", "2"]
    command += ["--snakefile", str(ROOT / "Snakefile")]
    for images in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            prepare(Path(scratch), images)
            seconds, peaks = watch(command, Path(scratch))
            idle, _ = watch(command, Path(scratch))
        memory = ", ".join(f"{rule} {peak:.2f}" for rule, peak in sorted(peaks.items()))
        print(f"{images:,} images: {seconds:.0f} s; {idle:.1f} s with nothing to do; GB: {memory}")


if __name__ == "__main__":
    main()
