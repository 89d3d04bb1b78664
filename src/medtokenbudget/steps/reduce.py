"""Make the reduced copy of an official archive of images, as the paper's HAM10000 is."""

import io
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import cv2
import numpy as np
from PIL import Image

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.progress import track

SIZE = 224, 224


def run(out: Path, archive: Path) -> None:
    files = ImageFiles(archive)
    with ZipFile(out / archive.name, "w") as reduced:
        for name in track(files.names(), "images"):
            reduced.writestr(ZipInfo(name), reduce_image(files.read(name)))


def reduce_image(content: bytes) -> bytes:
    """The paper's copy was saved twice, so both qualities are needed to reach its bytes."""
    image = Image.open(io.BytesIO(content))
    if image.size == SIZE:
        return content
    pixels = cv2.resize(np.asarray(image.convert("RGB")), SIZE, interpolation=cv2.INTER_AREA)
    Image.fromarray(pixels).save(first := io.BytesIO(), "JPEG", quality=95)
    Image.open(first).save(second := io.BytesIO(), "JPEG", quality=85, optimize=True)
    return second.getvalue()
