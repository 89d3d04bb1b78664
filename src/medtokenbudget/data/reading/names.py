"""Finding the files that a name in a table, or a mask's name, refers to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

import pandas as pd

from medtokenbudget.data.files import IMAGE_SUFFIXES, USUAL_TYPES
from medtokenbudget.data.splitting.splits import SPLITS, split_named

MASK_WORDS = "mask|label|gt|(?:ground[-_ ]?)?truth|segmentation|seg|annotation"
_TYPE_WORDS = "image|img|input|dicom|dcm|jpe?g|png|tiff?|bmp|webp"
_SUFFIX = re.compile(f"(?i)({'|'.join(map(re.escape, IMAGE_SUFFIXES))})$")


class Index:
    """Files by name, with or without their endings.

    A name's folders narrow the search wherever some file has them, so `a/1` never finds `b/1.png`
    if there is a folder `a`. With `by_role`, `test_masks` and `TestImages` both count as `test`.
    """

    def __init__(self, files: Iterable[str], by_role: bool = False) -> None:
        self._by_role = by_role
        self._within: dict[tuple[str, str], set[str]] = defaultdict(set)  # by name and folder
        self._whole: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for file in files:
            *folders, name = self._parts(file)
            for key in {name, stem := without_ending(name), _loosely(stem)}:
                self._whole[*folders, key].add(file)
                for folder in ("", *folders):
                    self._within[key, folder].add(file)
        self._folders = {folder for _, folder in self._within}
        if any(map(split_named, self._folders)):  # then `val/1` is never `train/1.png`
            self._folders |= {*SPLITS}

    def find_all(self, paths: Collection[str]) -> list[list[str]]:
        """A folder that one of the `paths` names is not another's under a new name."""
        folders = [self._parts(path)[:-1] for path in paths]
        named = {path[-1] for path in folders if path}

        def is_anothers(file: str, folder: str) -> bool:
            around = self._parts(file)[:-1]
            return folder not in around and not named.isdisjoint(around[-1:])

        return [
            [file for file in self.find(path) if not (within and is_anothers(file, within[-1]))]
            for path, within in zip(paths, folders, strict=True)
        ]

    def find(self, path: str) -> list[str]:
        *folders, name = self._parts(path)
        known = ["", *(folder for folder in folders if folder in self._folders)]
        for key in (name, stem := without_suffix(name), _loosely(stem)):
            endings = (self._whole.get((*folders[start:], key)) for start in range(len(folders)))
            within = (self._within.get((key, folder), set()) for folder in known)
            if found := next(filter(None, endings), None) or set.intersection(*within):
                # A folder that no file has may have been renamed, but cannot stand for several.
                is_elsewhere = folders and folders[-1] not in known and not self._by_role
                return [] if is_elsewhere and len(found) > 1 else sorted(found)
        return []

    def _parts(self, path: str) -> list[str]:
        *folders, name = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
        words = f"{_TYPE_WORDS}|{MASK_WORDS}"
        folders = [without_words(each, words) if self._by_role else each for each in folders]
        return [*filter(None, folders), name]


def _loosely(stem: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0, and ISIC 2019 adds a word to some of 2018's names."""
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", stem)
    return f"~{number[1] if number else stem.removesuffix('_downsampled')}"


def other_types(files: Iterable[str]) -> dict[str, str]:
    """For a file of a rarer type, the one of a usual type whose path is otherwise the same."""

    def untyped(file: str) -> tuple[str, ...]:
        *folders, stem = without_ending(file).split("/")
        return *filter(None, map(without_words, folders)), stem

    is_usual = {file: file.lower().endswith(USUAL_TYPES) for file in files}
    if not (rarer := [file for file in is_usual if not is_usual[file]]):
        return {}
    usual = {untyped(file): file for file in is_usual if is_usual[file]}
    return {file: usual[untyped(file)] for file in rarer if untyped(file) in usual}


def without_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)


def without_ending(file: str) -> str:
    """Of any type, since DICOM files have any. The last number of a UID is no ending."""
    return re.sub(r"(\.nii)?\.[A-Za-z][A-Za-z0-9]*$", "", file)


def folder_of(file: str) -> str:
    return file[: file.rfind("/") + 1]


def stem_of(file: str) -> str:
    return without_ending(file[file.rfind("/") + 1 :])


@lru_cache(maxsize=1024)
def without_words(folder: str, words: str = _TYPE_WORDS) -> str:
    """`benign` for `Benign_JPEG`, and nothing for `images`."""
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
    return re.sub("[\\s\0\u200b]+", " ", unicodedata.normalize("NFC", text)).strip()
