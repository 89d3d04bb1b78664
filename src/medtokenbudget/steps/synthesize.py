"""Draw synthetic images."""

import csv
from pathlib import Path
from zipfile import ZipFile

from medtokenbudget.data.synthetic import generate


def run(out: Path, images: int) -> None:
    with (
        ZipFile(out / "images.zip", "w") as photos,
        ZipFile(out / "masks.zip", "w") as masks,
        (out / "labels.csv").open("w", newline="") as labels,
    ):
        table = csv.writer(labels)
        table.writerow(["image", "label", "lesion_id"])
        for number, sample in enumerate(generate(images)):
            name = f"synthetic_{number:05d}"
            table.writerow([name, sample.label, sample.lesion_id])
            with photos.open(f"{name}.jpg", "w") as file:
                sample.image.save(file, "JPEG", quality=90)
            with masks.open(f"{name}_segmentation.png", "w") as file:
                sample.mask.save(file, "PNG")
