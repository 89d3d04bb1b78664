"""The file that lets a clone recompute the intervals: each image's probabilities at the headline
budget. It holds no name, id or label. K seeds, R reported images, C classes.

It is a safetensors file, compressed with xz. For each protocol or external set, it has
`<set>/rows`, `<set>/groups` and `<set>/folds`, each [R], and `<set>/probabilities/<method>`.
"""

import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.predictions import Array

DROPPED_BITS = 9  # of float32's 23, so a probability moves by less than 2^-14 of itself
# A smaller set stays exact. It takes little room, and with two seeds its intervals would move.
FEWEST_SHORTENED = 1000  # images
# These tell xz that the values are four bytes long.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 4, "lc": 0, "lp": 2, "pb": 2}]
_OF_IMAGES = ("rows", "groups", "folds")


@dataclass(frozen=True)
class ReportedSet:
    """The reported images of one protocol or external set."""

    rows: Array  # [R]: of the label file, from 0
    groups: Array  # [R]: lesions or patients, numbered as they first appear
    folds: Array  # [R]: from 0
    probabilities: dict[str, Array]  # by method, [K, R, C]


def write_probabilities(path: Path, sets: dict[str, ReportedSet]) -> None:
    arrays = {}
    for name, tested in sets.items():
        for field in _OF_IMAGES:
            arrays[f"{name}/{field}"] = getattr(tested, field).astype(np.int32)
        for method, by_seed in tested.probabilities.items():
            if len(tested.rows) >= FEWEST_SHORTENED:
                by_seed = np.stack([*map(shortened, by_seed)])
            arrays[f"{name}/probabilities/{method}"] = np.ascontiguousarray(by_seed, np.float32)
    path.write_bytes(lzma.compress(save(arrays), filters=_FILTERS))


def read_arrays(path: Path) -> dict[str, Array]:
    try:
        return load(lzma.decompress(path.read_bytes()))
    except (lzma.LZMAError, SafetensorError) as error:
        raise UserError(f"{path} is damaged: {error}") from error


def read_probabilities(path: Path) -> dict[str, ReportedSet]:
    arrays, sets = read_arrays(path), {}
    for name in sorted({key.partition("/")[0] for key in arrays}):
        prefix = f"{name}/probabilities/"
        methods = sorted(key.removeprefix(prefix) for key in arrays if key.startswith(prefix))
        rows, groups, folds = (arrays[f"{name}/{field}"] for field in _OF_IMAGES)
        sets[name] = ReportedSet(rows, groups, folds, {m: arrays[prefix + m] for m in methods})
    return sets


def shortened(probabilities: Array) -> Array:
    """[R, C], with last bits that compress. Each class's order of the images stays, with its ties,
    and so does each image's most probable class. So only Brier and log-loss can tell.

    Values that differ only in their last bits form a bucket. In place of those bits, each gets
    its rank among the bucket's values of its class, which is nearly always 0.
    """
    bits = np.ascontiguousarray(probabilities, np.float32).view(np.int32)  # in the same order
    buckets = bits >> DROPPED_BITS
    short = buckets << DROPPED_BITS
    for label in range(bits.shape[1]):
        distinct, ranks = np.unique(bits[:, label], return_inverse=True)
        lower = np.searchsorted(distinct, short[:, label])  # values in the buckets below
        short[:, label] += ranks - lower
    # A bucket that holds an image's two best classes stays as it is.
    best = buckets.max(1)
    contested = best[(buckets == best[:, None]).sum(1) > 1]
    return np.where(np.isin(buckets, contested), bits, short).view(np.float32)
