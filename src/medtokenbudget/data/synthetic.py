"""Generated images that look a little like dermoscopy. They exercise the pipeline, and no more."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.seeding import seed_for

WIDTH, HEIGHT = 300, 225


@dataclass(frozen=True)
class Kind:
    share: float
    colour: tuple[int, int, int]
    raggedness: float
    mottling: float
    grain: int  # cells of texture across the image


KINDS = {
    "regular": Kind(0.4, (140, 95, 70), 0.05, 14, 30),
    "ragged": Kind(0.25, (120, 82, 68), 0.11, 22, 22),
    "speckled": Kind(0.2, (150, 108, 78), 0.07, 19, 46),
    "reddish": Kind(0.15, (158, 92, 84), 0.06, 14, 26),
}


@dataclass(frozen=True)
class Sample:
    label: str
    lesion_id: str
    image: Image.Image
    mask: Image.Image


def generate(count: int) -> Iterator[Sample]:
    """`count` images; a lesion is shown one to three times, each time somewhere else."""
    random = np.random.default_rng(seed_for("synthetic"))
    lesion = 0
    while count:
        label = str(random.choice(list(KINDS), p=[kind.share for kind in KINDS.values()]))
        for shot in range(min(count, random.choice([1, 2, 3], p=[0.6, 0.3, 0.1]))):
            yield Sample(label, f"lesion_{lesion:05d}", *_photograph(KINDS[label], lesion, shot))
            count -= 1
        lesion += 1


def _photograph(kind: Kind, lesion: int, shot: int) -> tuple[Image.Image, Image.Image]:
    looks = np.random.default_rng(seed_for("lesion", lesion))
    camera = np.random.default_rng(seed_for("shot", lesion, shot))
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    centre = complex(WIDTH * camera.uniform(0.25, 0.75), HEIGHT * camera.uniform(0.25, 0.75))
    offset = (x + 1j * y - centre) * np.exp(1j * camera.uniform(0, 2 * np.pi))
    waves = sum(
        looks.normal(0, kind.raggedness) * np.cos(k * np.angle(offset) + looks.uniform(0, 7))
        for k in range(2, 7)
    )
    depth = looks.uniform(30, 70) * (1 + waves) - np.abs(offset)  # pixels inside the border

    skin = np.array([222, 180, 160]) + looks.normal(0, 10) + 5 * _texture(camera, 14)
    colour = np.array(kind.colour) + looks.normal(0, 12) + looks.normal(0, 6, 3)
    pigment = colour + kind.mottling * _texture(looks, round(kind.grain * looks.uniform(0.7, 1.4)))
    cover = np.clip(0.5 + depth / 10, 0, 1)[..., None]
    vignette = 1 - 0.3 * ((2 * x / WIDTH - 1) ** 2 + (2 * y / HEIGHT - 1) ** 2) ** 2 / 4
    pixels = (cover * pigment + (1 - cover) * skin) * vignette[..., None]
    pixels += camera.normal(0, 3, (HEIGHT, WIDTH, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), Image.fromarray(depth > 0)


def _texture(random: np.random.Generator, cells: int) -> NDArray[np.float32]:
    """Smooth noise, [HEIGHT, WIDTH, 1]."""
    coarse = Image.fromarray(random.normal(size=(cells, cells)).astype(np.float32))
    return np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))[..., None]
