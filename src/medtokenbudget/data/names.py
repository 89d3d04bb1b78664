"""Finding the file that a name in a table, or another file's name, refers to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

import pandas as pd

from medtokenbudget.data.files import IMAGE_SUFFIXES

Backwards = tuple[str, ...]  # a stem, and then its folders from the innermost on

_TYPE_WORDS = "image|img|input|dicom|dcm|jpe?g|png|tiff?|bmp|webp"
_MASK_WORDS = "mask|label|gt|ground[-_ ]?truth|segmentation|seg|annotation"


def without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in IMAGE_SUFFIXES else name


def without_ending(file: str) -> str:
    """Of any type, since DICOM files have any. The last number of a UID is no ending."""
    return re.sub(r"\.[A-Za-z][A-Za-z0-9]*$", "", file)


def ending_of(file: str) -> str:
    return file[len(without_ending(file)) :].lower()


def without_type_words(folder: str) -> str:
    """`benign` for `Benign_JPEG`, and nothing for `images`."""
    return _without_words(folder, _TYPE_WORDS)


def without_role_words(folder: str) -> str:
    """`test` for both `test_images` and `TestMasks`."""
    return _without_words(folder, f"{_TYPE_WORDS}|{_MASK_WORDS}")


@lru_cache(maxsize=1024)
def _without_words(folder: str, words: str) -> str:
    whole_word = rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:(?:{words})s?)(?![a-z])"
    return re.sub(r"[-_. ]+", " ", re.sub(whole_word, " ", folder)).strip().casefold()


def shortest_names(names: pd.Series) -> pd.Series:
    """Without their extensions, unless only those tell them apart, as in `1.png` and `1.jpg`."""
    stems = names.map(without_suffix)
    files = names.str.lower().where(names != stems)
    return stems.where(files.groupby(stems).transform("nunique") < 2, names)


def common_start(lists: Iterable[Sequence[str]]) -> list[str]:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*lists, strict=False))
    return [column[0] for column in columns]


def class_name(text: str) -> str:
    """Without the stray or invisible spaces that would make a second class of the same name."""
    return re.sub("[\\s\0\u200b]+", " ", text).strip()


def match_names(
    names: Iterable[str],
    files: Iterable[str],
    name_of: Callable[[str], str] = without_ending,
    folder_as: Callable[[str], str] = str,
) -> list[list[str]]:
    """For each name, the files of that stem whose folders agree with the name's the furthest.

    `a/1` never finds `b/1.png` if either side knows of both folders. Folders that only one side
    knows are passed over to break a tie, so `a/images/1` finds `a/masks/1.png`.
    On both sides, a folder counts as the name that `folder_as` gives it.
    """

    def backwards(path: str) -> Backwards:
        stem, *folders = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")[::-1]
        return stem, *map(folder_as, folders)

    wanted = [*map(backwards, names)]
    endings = {path[:length] for path in wanted for length in range(1, len(path) + 1)}
    named = {folder for path in wanted for folder in path[1:]}
    present: set[str] = set()
    offered = []
    for file in files:
        for path in dict.fromkeys(map(backwards, (file, without_suffix(file), name_of(file)))):
            present.update(path[1:])
            offered += [(path, file)] * (path[:1] in endings)

    def shared(path: Backwards) -> Backwards:
        return path[0], *(folder for folder in path[1:] if folder in named and folder in present)

    # Indexed by ending, because thousands of patients' folders may each hold a `1.png`.
    claimed = set(map(shared, wanted))
    within: dict[Backwards, list[str]] = defaultdict(list)  # files whose path has this ending
    whole: dict[Backwards, list[str]] = defaultdict(list)  # or is nothing but it
    parting: dict[tuple[Backwards, Backwards | None], list[str]] = defaultdict(list)
    for path, file in offered:
        claim = shared(path) if shared(path) in claimed else None
        for length in range(1, len(path) + 1):
            if (ending := path[:length]) not in endings:
                break
            within[ending].append(file)
            if length == len(path):
                whole[ending].append(file)
            elif path[length] not in named:
                parting[ending, claim].append(file)

    def best(path: Backwards) -> list[str]:
        found, length = within.get(path, []), len(path)
        while not found and (length := length - 1):
            ending = path[:length]
            if path[length] not in present:
                found = parting.get((ending, shared(path))) or parting.get((ending, None), [])
            found = whole[ending] + found if ending in whole else found
        return found

    return [*map(best, wanted)]
