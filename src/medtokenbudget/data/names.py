"""Finding the file that a name in a table, or another file's name, refers to."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from operator import eq

from medtokenbudget.data.files import IMAGE_SUFFIXES

MASK_ENDINGS = ("_segmentation", "_mask", "_lesion")


class Finder:
    def __init__(self, files: Iterable[str], endings: tuple[str, ...] = ()) -> None:
        """A file's stem may have one of `endings`, which the names that refer to it lack."""
        self._by_stem: dict[str, list[tuple[list[str], str]]] = defaultdict(list)
        for file in files:
            stem, *folders = _backwards(without_suffix(file))
            for name in {stem, *(stem.removesuffix(ending) for ending in endings)}:
                self._by_stem[name].append((folders, file))

    def find(self, name: str) -> list[str]:
        """The files of that stem whose folders agree with the name's the furthest."""
        stem, *folders = _backwards(name)
        candidates = self._by_stem.get(stem, [])
        agreement = [sum(takewhile(bool, map(eq, folders, own))) for own, _ in candidates]
        best = max(agreement, default=0)
        return [file for (_, file), n in zip(candidates, agreement, strict=True) if n == best]


def masked_image(mask: str) -> str:
    """The name of the image that a mask's file belongs to."""
    name = without_suffix(mask)
    return min((name.removesuffix(ending) for ending in MASK_ENDINGS), key=len)


def without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in IMAGE_SUFFIXES else name


def _backwards(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).replace("\\", "/").split("/")[::-1]
