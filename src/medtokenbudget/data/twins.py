"""One image in several types of file, such as a DICOM file and the JPEG made from it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import pandas as pd

from medtokenbudget.data.checks import Survey
from medtokenbudget.data.files import is_usual
from medtokenbudget.data.mask_names import named_as_masks
from medtokenbudget.data.names import ending_of, without_ending, without_type_words
from medtokenbudget.data.problems import warn
from medtokenbudget.data.splits import split_named


def twin_sets(told: pd.DataFrame) -> list[list[str]]:
    """Files that differ only in type. `told` has what a layout says of each, by file."""
    if len(set(map(ending_of, told.index))) < 2:
        return []
    sets: dict[tuple[object, ...], dict[str, list[str]]] = defaultdict(dict)
    for file, *fields in told.itertuples():
        *folders, name = file.split("/")
        splits = frozenset(map(split_named, folders)) - {None}
        telling = (without_type_words(own) for own in reversed(folders) if not split_named(own))
        sets[without_ending(name), splits, *fields][file] = [*filter(None, telling)]
    return [files for alike in sets.values() for files in _by_parent(alike)]


def _by_parent(folders: dict[str, list[str]]) -> Iterator[list[str]]:
    """`folders` has each file's, from the innermost on. The next one parts files of one type."""
    sets: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for file, own in folders.items():
        sets[tuple(own[:1])][file] = own[1:]
    for files in sets.values():
        types = len(set(map(ending_of, files)))
        if 1 < types < len(files) and all(files.values()):
            yield from _by_parent(files)
        elif types > 1:
            yield [*files]


def with_unlisted_twins(found: list[list[str]], told: pd.DataFrame) -> list[list[str]]:
    """`found` has each row's files. One that names `jpeg/1` gains `dicom/1.dcm`."""
    listed, whole_set = set(chain(*found)), {}
    for files in twin_sets(told):
        own, *rivals = [file for file in files if is_usual(file) or file in listed] or [""]
        if is_usual(own) and not rivals:
            whole_set[own] = files
    return [whole_set.get(files[0], files) if len(files) == 1 else files for files in found]


def preferred(sets: list[list[str]], images: Survey) -> list[list[str]]:
    """Of each set, the files of a usual type, unless those are the masks of the others."""
    mixed = [files for files in sets if len(set(map(is_usual, files))) > 1]
    named = set(named_as_masks([*chain(*mixed)]))

    def masks_among(files: list[str]) -> set[str]:
        return {f for f, look in images.looks(files).items() if look.like_a_mask or f in named}

    masks = masks_among([file for file in chain(*mixed) if is_usual(file)])
    doubtful = [files for files in mixed if masks >= {*filter(is_usual, files)}]
    rarer = [file for file in chain(*doubtful) if not is_usual(file)]
    real = {f for f, look in images.looks(rarer).items() if not look.fault} - masks_among(rarer)
    replaced = masks.intersection(chain(*(own for own in doubtful if real.intersection(own))))
    problem = "files bear the name of an image of another type but look like masks"
    warn(f"{problem}, and are passed over", sorted(replaced), "--masks reads them as masks.")
    return [
        [file for file in files if file in real] or [*filter(is_usual, files)] or files
        for files in sets
    ]
