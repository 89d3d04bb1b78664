"""MedMNIST's npz files, read one image at a time: the largest unpacks to 16 GB."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medtokenbudget.data.limits import MAX_PIXELS, refuse_oversized
from medtokenbudget.data.splitting.splits import SPLITS
from medtokenbudget.errors import UserError

_BLOOD = "basophil,eosinophil,erythroblast,immature granulocytes,lymphocyte,monocyte,neutrophil,"
_BLOOD += "platelet"
_PATH = "adipose,background,debris,lymphocytes,mucus,smooth muscle,normal colon mucosa,"
_PATH += "cancer-associated stroma,colorectal adenocarcinoma epithelium"
CLASSES = {"bloodmnist": _BLOOD.split(","), "pathmnist": _PATH.split(",")}


def read_npz_labels(path: Path) -> pd.DataFrame:
    """`image`, `label` and `split` of the training, validation and test images, in that order.

    Classes go by their numbers, unless the file is named after one of `CLASSES`.
    """
    refuse_oversized(path)
    names, tables = CLASSES.get(path.stem.partition("_")[0]), []
    for split in SPLITS:
        with _member(path, f"{split}_labels") as stream:
            labels = np.lib.format.read_array(stream)
        if labels.dtype.kind not in "iu" or labels.shape[1:] not in [(), (1,)]:
            raise UserError(f"{split}_labels in {path} must hold one whole number per image.")
        if names and not np.isin(labels, range(len(names))).all():
            raise UserError(f"{split}_labels in {path} go beyond its {len(names)} classes.")
        label = [names[number] if names else str(number) for number in labels.ravel()]
        image = [f"{split}_{index:06d}" for index in range(len(label))]
        tables.append(pd.DataFrame({"image": image, "label": label, "split": split}))
    return pd.concat(tables, ignore_index=True)


def stream_images(path: Path, split: str, count: int) -> Iterator[NDArray[np.uint8]]:
    """The split's `count` images, each [H, W] or [H, W, 3]."""
    with _member(path, f"{split}_images") as stream:
        np.lib.format.read_magic(stream)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype != np.uint8 or by_column or len(shape) < 3 or shape[3:] not in [(), (3,)]:
            raise UserError(
                f"{split}_images in {path} must be 8-bit grey or RGB images in C order, "
                f"not {dtype} of shape {shape}."
            )
        if math.prod(shape[1:3]) > MAX_PIXELS:
            raise UserError(f"{path}'s images have more than the limit of {MAX_PIXELS:,} pixels.")
        if shape[0] != count:
            raise UserError(f"{path} has {shape[0]:,} {split} images but {count:,} labels.")
        for _ in range(count):
            yield np.frombuffer(stream.read(math.prod(shape[1:])), np.uint8).reshape(shape[1:])


@contextmanager
def _member(path: Path, name: str) -> Iterator[IO[bytes]]:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as stream:
            yield stream
    except KeyError:
        raise UserError(f"{path} has no {name}. It needs train, val and test.") from None
    except UserError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError) as error:
        raise UserError(f"Cannot read {name} in {path}: {error}") from error
