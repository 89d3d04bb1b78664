"""Finding the file that a name in a table, or another file's name, refers to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

import pandas as pd

from medtokenbudget.data.files import IMAGE_SUFFIXES

_MASK_ENDING = re.compile(r"_(segmentation|seg|mask)(_\d+)?$", re.IGNORECASE)


def without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in IMAGE_SUFFIXES else name


def shortest_names(names: pd.Series) -> pd.Series:
    """Without their extensions, unless only those tell them apart, as in `1.png` and `1.jpg`."""
    stems = names.map(without_suffix)
    files = names.str.lower().where(names != stems)
    return stems.where(files.groupby(stems).transform("nunique") < 2, names)


def class_name(text: str) -> str:
    """Without the stray or invisible spaces that would make a second class of the same name."""
    return re.sub("[\\s\0\u200b]+", " ", text).strip()


def masked_image(mask: str) -> str:
    """The name of the image that a mask's file belongs to."""
    return _MASK_ENDING.sub("", without_suffix(mask))


def named_as_masks(files: list[str]) -> list[str]:
    """Those that lie beside a file of whose mask they have the name."""
    stems = set(map(without_suffix, files))
    return [f for f in files if masked_image(f) != without_suffix(f) and masked_image(f) in stems]


def match_names(
    names: Iterable[str], files: Iterable[str], name_of: Callable[[str], str] = without_suffix
) -> list[list[str]]:
    """For each name, the files of that stem whose folders agree with the name's the furthest.

    `a/1` never finds `b/1.png` if either side knows of both folders.
    """
    wanted, by_stem = [*map(_backwards, names)], defaultdict(list)
    for file in files:
        for name in {file, without_suffix(file), name_of(file)}:
            stem, *folders = _backwards(name)
            by_stem[stem].append((folders, file))
    named = {folder for _, *folders in wanted for folder in folders}
    present = {folder for found in by_stem.values() for folders, _ in found for folder in folders}

    def agreement(ours: list[str], theirs: list[str]) -> int:
        for depth, (our, their) in enumerate(zip(ours, theirs, strict=False)):
            if our != their:
                return -1 if our in present or their in named else depth
        return min(len(ours), len(theirs))

    def best(stem: str, *folders: str) -> list[str]:
        scored = {file: agreement([*folders], own) for own, file in by_stem.get(stem, [])}
        return [file for file, score in scored.items() if score == max(0, *scored.values())]

    return [best(*name) for name in wanted]


def _backwards(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).replace("\\", "/").split("/")[::-1]
