"""Score a model in one runtime."""

from pathlib import Path
from typing import Literal

import numpy as np

from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.folders import Folder
from medtokenbudget.progress import track
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.runtimes import open_runtime


def run(
    out: Path,
    model: Path,
    converted: Path | None,
    backbone: Folder,
    pixels: list[Folder],
    targets: Path,
    part: Literal["val", "test"],
    threads: int,
) -> None:
    """A model that could not be converted has no probabilities."""
    Compute(threads=threads).activate()
    probabilities = np.empty(0, np.float32)
    if loaded := open_runtime(model, backbone, converted, threads):
        split, images = Targets.load(targets), Pixels(pixels)
        rows = track(split.val if part == "val" else split.reported, "images")
        probabilities = loaded.predict(images.read([row])[0] for row in rows)
    np.save(out / "probabilities.npy", probabilities)
