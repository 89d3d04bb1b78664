"""Turn a MedMNIST npz into a zip and a label table, which can be read in any order."""

from pathlib import Path
from zipfile import ZipFile

from PIL import Image

from medtokenbudget.data.medmnist import read_npz_labels, stream_images


def run(out: Path, npz: Path) -> None:
    labels = read_npz_labels(npz)
    with ZipFile(out / "images.zip", "w") as archive:
        for split, names in labels.groupby("split", sort=False)["image"]:
            for name, pixels in zip(names, stream_images(npz, split, len(names)), strict=True):
                with archive.open(f"{name}.png", "w") as file:
                    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    labels.to_csv(out / "labels.csv", index=False, lineterminator="\n")
