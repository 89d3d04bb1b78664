"""A synthetic study with the sizes, backbone shape and settings of `isic2019`. Needs no network."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import timm
import yaml
from PIL import Image
from timm.models import save_for_hf

from medtokenbudget.data.synthetic import generate

ROOT = Path(__file__).parents[1]
IMAGES, MASKS = 25_331, 617
SIZES = [(600, 450)] * 4 + [(1024, 1024)] * 5 + [(1024, 768)]
SCENES, MARGIN = 40, 32  # each image is another crop of a scene
GRAIN = 7  # noise that makes the files as large as the archive's: 9.8 GB in all


def write_study(folder: Path, images: int, tiny: bool) -> None:
    """With `tiny`, the backbone is a toy, and two methods train for one epoch."""
    write_images(folder, images)
    shape = {"img_size": 224} | ({"embed_dim": 24, "depth": 2} if tiny else {})
    model = timm.create_model("vit_base_patch14_dinov2", **shape)
    save_for_hf(model, folder / "vit", model_args=shape, safe_serialization=True)

    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    sources = {"images": "images.zip", "labels": "labels.csv", "masks": ["masks.zip"]}
    study = params["studies"]["isic2019"] | {"sources": sources, "backbone": "vit"}
    study |= {"title": "Stand-in", "revision": None}
    if tiny:
        study |= {"methods": ["random", "lats"], "protocols": ["strict"], "min_steps": 0}
        study["epochs"], params["seeds"] = dict.fromkeys(study["epochs"], 1), [42]
    params |= {"study": "stand_in", "paper": [], "studies": {"stand_in": study}}
    (folder / "params.yaml").write_text(yaml.safe_dump(params))


def write_images(folder: Path, images: int) -> None:
    random, scenes = np.random.default_rng(0), []
    for number, sample in enumerate(generate(SCENES)):
        size = tuple(side + MARGIN for side in SIZES[number % len(SIZES)])
        pixels = np.asarray(sample.image.resize(size)) + random.normal(0, GRAIN, (*size[::-1], 1))
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        scenes.append((sample.label, image, sample.mask.resize(size)))

    def crop(number: int, part: int, kind: str) -> bytes:
        whole, (top, left) = scenes[number % SCENES][part], divmod(number // SCENES, MARGIN)
        box = left, top, left + whole.width - MARGIN, top + whole.height - MARGIN
        whole.crop(box).save(file := io.BytesIO(), kind, quality=97)
        return file.getvalue()

    masked = max(MASKS * images // IMAGES, min(images, SCENES))
    for name, count, part, kind in (("images", images, 1, "jpeg"), ("masks", masked, 2, "png")):
        with ZipFile(folder / f"{name}.zip", "w") as archive, ThreadPoolExecutor() as pool:
            files = pool.map(crop, range(count), [part] * count, [kind] * count)
            for number, content in enumerate(files):
                archive.writestr(f"{number:05d}.{kind}", content)
    rows = "".join(f"{number:05d},{scenes[number % SCENES][0]}\n" for number in range(images))
    (folder / "labels.csv").write_text("image,label\n" + rows)
