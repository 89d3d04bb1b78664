"""Applying an exported model to image files, and picturing what it kept of each."""

import math
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.data.decoding import read_upright
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import to_pixels
from medtokenbudget.data.reading.names import without_ending
from medtokenbudget.data.reading.problems import collecting
from medtokenbudget.data.reading.survey import Survey, refuse_undecodable
from medtokenbudget.errors import UserError
from medtokenbudget.privacy import keep_from_git
from medtokenbudget.serving.model import load_model
from medtokenbudget.spreadsheets import write_csv

OVERLAY_SIZE = 448


def predict_files(
    model: Path, paths: Sequence[Path], out: Path, backbone: Path | None, trust_code: bool = False
) -> Path:
    """Write overlays and a CSV to `out`, for images in files, folders or zips. Returns the CSV."""
    listed = list_images(paths, out)
    loaded = load_model(model, backbone=backbone, trust_code=trust_code)
    keep_from_git(out, "predictions*.csv", "*_kept*.png")

    records = []
    for folder, files, name in listed:
        image = loaded._shown(read_upright(files, name))
        probabilities, owners = loaded._run(to_pixels(image, loaded.image_size)[None])
        record = {"image": str(folder / name), "label": loaded.classes[probabilities.argmax()]}
        if loaded.threshold:
            record["flagged"] = loaded.flagged(probabilities)[0]
        by_class = zip(loaded.classes, probabilities[0].tolist(), strict=True)
        records.append(record | {f"p_{label}": p for label, p in by_class} | {"overlay": ""})
        if owners is not None:
            records[-1]["overlay"] = str(
                overlay := unused(out, f"{without_ending(Path(name).name)}_kept", ".png")
            )
            draw_overlay(image, owners[0]).save(overlay)
    write_csv(pd.DataFrame(records), table := unused(out, "predictions", ".csv"))
    return table


def list_images(
    paths: Sequence[Path], out: Path | None = None
) -> list[tuple[Path, ImageFiles, str]]:
    """Each image in these files, folders or zips: where its name starts, its source, its name."""
    refuse_undecodable(paths)
    listed = []
    with collecting() as problems:
        problems.error("These do not exist", [path for path in paths if not path.exists()])
        for path in filter(Path.exists, paths):
            folder, images = _images_in(path, out)
            images.check(pd.Series(images.names), problems)
            listed += [(folder, images.files, name) for name in images.names]
    return listed


def _images_in(path: Path, out: Path | None) -> tuple[Path, Survey]:
    """With the place that their names start from. Overlays in `out` are not among them."""
    if path.is_file() and path.suffix.lower() != ".zip":
        return path.parent, Survey(path.parent, only=path.name)
    images = Survey(path)
    overlays = {str(file.resolve()) for file in (out.glob("*_kept*.png") if out else [])}
    images.set_aside([n for n in images.names if images.files.place(n) in overlays], "overlay")
    images.set_reports_aside()
    if not images.names:
        raise UserError(f"{path} holds no images.")
    return path, images


def unused(folder: Path, stem: str, suffix: str) -> Path:
    """Images in different folders may share a name, and no earlier output is overwritten."""
    names = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(path for name in names if not (path := folder / f"{name}{suffix}").exists())


def draw_overlay(image: Image.Image, owners: NDArray[np.integer]) -> Image.Image:
    """From a trace [N]: dropped patches are dark and, if any are merged, tokens are outlined."""
    scale = OVERLAY_SIZE / max(image.size)
    width, height = (max(1, round(scale * side)) for side in image.size)
    pixels = np.array(image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR))
    side = math.isqrt(len(owners))
    rows, columns = (np.arange(length) * side // length for length in (height, width))
    tokens = owners.reshape(side, side)[rows[:, None], columns]
    pixels[tokens < 0] //= 4
    held = owners[owners >= 0]
    if len(np.unique(held)) < len(held):
        pixels[1:][tokens[1:] != tokens[:-1]] = 255
        pixels[:, 1:][tokens[:, 1:] != tokens[:, :-1]] = 255
    return Image.fromarray(pixels)
