"""Cheng's brain MRI: zips of MATLAB 7.3 files, each with a slice, its mask, class and patient."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from medtokenbudget.data.decoding.greys import stretched
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.limits import MAX_PIXELS
from medtokenbudget.errors import UserError
from medtokenbudget.progress import track

CLASSES = {1: "meningioma", 2: "glioma", 3: "pituitary"}


class Slice(NamedTuple):
    name: str
    label: str
    patient_id: str
    pixels: NDArray[np.uint8]
    mask: NDArray[np.bool_]


def read_slices(archives: Sequence[Path]) -> Iterator[Slice]:
    """In the order of their numbers."""
    files = ImageFiles(archives)
    found = (re.search(r"(?:^|/)(\d+)\.mat$", name) for name in files.listing())
    numbered = {int(match[1]): match.string for match in found if match}
    if not numbered:
        raise UserError(f"{files} holds no files named like 1.mat.")
    for number in track(sorted(numbered), "slices"):
        try:
            yield _read(f"{number:04d}", files.read(numbered[number]))
        except (OSError, KeyError, ValueError, TypeError) as error:
            raise UserError(f"Cannot read {numbered[number]} in {files}: {error}") from error


def _read(name: str, content: bytes) -> Slice:
    with h5py.File(io.BytesIO(content)) as file:
        image, mask = file["cjdata/image"], file["cjdata/tumorMask"]
        if image.ndim != 2 or image.shape != mask.shape or image.size > MAX_PIXELS:
            raise ValueError(f"the image is {image.shape}, and its mask {mask.shape}")
        label = CLASSES[file["cjdata/label"][()].item()]
        scan = "".join(map(chr, file["cjdata/PID"][()].ravel()))
        # Ids that differ only in a last letter look like one patient's repeat scans.
        patient = re.sub(r"(?<=\d)[A-Za-z]$", "", scan)
        # MATLAB stores arrays by column, and the scanner's values have no fixed range.
        return Slice(name, label, patient, stretched(image[()].T), mask[()].T > 0)
