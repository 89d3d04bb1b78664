"""Turn a set that is shipped as arrays into zips and a label table, to be read in any order."""

from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.data.brain_mri import read_slices
from medtokenbudget.data.files import Paths, as_paths
from medtokenbudget.data.medmnist import read_npz_labels, stream_images


def run(out: Path, packed: Paths) -> None:
    """`packed` is a MedMNIST npz, or the brain MRI's zips, which alone fill masks.zip."""
    files = as_paths(packed)
    with ZipFile(out / "images.zip", "w") as images, ZipFile(out / "masks.zip", "w") as masks:
        is_npz = files[0].suffix.lower() == ".npz"
        labels = _from_npz(files[0], images) if is_npz else _from_matlab(files, images, masks)
    labels.to_csv(out / "labels.csv", index=False, lineterminator="\n")


def _from_npz(npz: Path, images: ZipFile) -> pd.DataFrame:
    labels = read_npz_labels(npz)
    for split, names in labels.groupby("split", sort=False)["image"]:
        for name, pixels in zip(names, stream_images(npz, split, len(names)), strict=True):
            _add(images, name, pixels)
    return labels


def _from_matlab(archives: list[Path], images: ZipFile, masks: ZipFile) -> pd.DataFrame:
    rows = []
    for name, label, patient_id, pixels, mask in read_slices(archives):
        _add(images, name, pixels)
        _add(masks, name, mask)
        rows.append({"image": name, "label": label, "patient_id": patient_id})
    return pd.DataFrame(rows)


def _add(archive: ZipFile, name: str, pixels: NDArray[Any]) -> None:
    with archive.open(f"{name}.png", "w") as file:
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)
