"""Unpack arrays into image files."""

from pathlib import Path
from zipfile import ZipFile

from medtokenbudget.data.files import Paths, as_paths
from medtokenbudget.data.official.unpacking import unpack_matlab, unpack_npz


def run(out: Path, packed: Paths) -> None:
    """`packed` is a MedMNIST npz, or the brain MRI's zips, which alone fill masks.zip."""
    files = as_paths(packed)
    with ZipFile(out / "images.zip", "w") as images, ZipFile(out / "masks.zip", "w") as masks:
        is_npz = files[0].suffix.lower() == ".npz"
        labels = unpack_npz(files[0], images) if is_npz else unpack_matlab(files, images, masks)
    labels.to_csv(out / "labels.csv", index=False, lineterminator="\n")
