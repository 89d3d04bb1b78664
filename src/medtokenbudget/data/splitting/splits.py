"""The two ways of splitting a data set."""

import warnings

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold

from medtokenbudget.errors import UserError

SEED = 42
SPLITS = ("train", "val", "test")
_SPLIT_OF_FOLD = ["test"] * 2 + ["val"] + ["train"] * 7
_OTHER_NAMES = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


def split_named(name: str) -> str | None:
    """The split that a folder's name or a table's cell stands for."""
    split = _OTHER_NAMES.get(name.lower(), name.lower())
    return split if split in SPLITS else None


def link_groups(images: pd.Series, links: pd.DataFrame) -> pd.Series:
    """Group images that share a value in any column of `links`, directly or through others.

    A group is named after its first image.
    """
    if images.empty:
        return images
    rows = np.arange(len(images))
    edges = [(rows, rows)]
    for _, values in links.items():
        first = pd.Series(rows, index=values.index).groupby(values).transform("min")
        edges.append((rows, np.where(values == "", rows, first)))
    sources, targets = np.concatenate(edges, axis=1)
    _, component = connected_components(coo_array((np.ones(len(sources)), (sources, targets))))
    return images.groupby(component).transform("first")


def split_by_image(count: int) -> np.ndarray:
    """The paper's 80/20 split."""
    order = np.random.RandomState(SEED).permutation(count)
    return np.where(np.argsort(order) < int(0.8 * count), "train", "val")


def split_by_group(labels: pd.Series, groups: pd.Series) -> np.ndarray:
    """70/10/20, stratified by class, with no group in two splits."""
    return np.array(_SPLIT_OF_FOLD, object)[_parts(labels, groups, len(_SPLIT_OF_FOLD))]


def split_into_folds(labels: pd.Series, groups: pd.Series, folds: int) -> list[np.ndarray]:
    """Each group is tested in one split. An eighth of the others validate there."""
    tested_in, splits = _parts(labels, groups, folds), []
    for fold in range(folds):
        split, rest = np.full(len(labels), "test", object), tested_in != fold
        split[rest] = np.where(_parts(labels[rest], groups[rest], 8) == fold % 8, "val", "train")
        splits.append(split)
    return splits


def _parts(labels: pd.Series, groups: pd.Series, count: int) -> np.ndarray:
    """Each row's, of `count` that are stratified by class and share no group."""
    folds = StratifiedGroupKFold(count, shuffle=True, random_state=SEED)
    part = np.empty(len(labels), int)
    try:
        # Classes that a split lacks are reported by name elsewhere.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for number, (_, rows) in enumerate(folds.split(labels, labels.cat.codes, groups)):
                part[rows] = number
    except ValueError as error:
        least = max(count, len(_SPLIT_OF_FOLD))
        raise UserError(
            f"Too few to split: there must be {least} lesions or patients, "
            f"and a class of {least} images."
        ) from error
    return part
