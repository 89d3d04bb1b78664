"""Sets that are shipped as arrays, as zips of images that can be read in any order."""

from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.data.official.brain_mri import read_slices
from medtokenbudget.data.official.medmnist import read_npz_labels, stream_images


def unpack_npz(npz: Path, images: ZipFile) -> pd.DataFrame:
    """Returns the label table, as does `unpack_matlab`."""
    labels = read_npz_labels(npz)
    for split, names in labels.groupby("split", sort=False)["image"]:
        for name, pixels in zip(names, stream_images(npz, split, len(names)), strict=True):
            _add(images, name, pixels)
    return labels


def unpack_matlab(archives: list[Path], images: ZipFile, masks: ZipFile) -> pd.DataFrame:
    rows = []
    for name, label, patient_id, pixels, mask in read_slices(archives):
        _add(images, name, pixels)
        _add(masks, name, mask)
        rows.append({"image": name, "label": label, "patient_id": patient_id})
    return pd.DataFrame(rows)


def _add(archive: ZipFile, name: str, pixels: NDArray[Any]) -> None:
    with archive.open(f"{name}.png", "w") as file:
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)
