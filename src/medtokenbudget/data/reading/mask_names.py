"""Which image a mask is named after, and so which of the files among images are masks."""

import re
from collections.abc import Collection, Iterable

import pandas as pd

from medtokenbudget.data.reading.names import MASK_WORDS, Index, common_start, folder_of, stem_of
from medtokenbudget.data.reading.survey import Survey

# Blood cells have a class `seg`, so only `masks` is a folder of masks whatever its files show.
NAMED_AS_MASK = re.compile(r"(?i)[-_. ](mask|gt|seg|segmentation)([-_ ]?\d+)?\.\w+$|(^|/)masks/")
_HAS_MASK_WORD = re.compile(rf"(?i)(?<![a-z])({MASK_WORDS})s?(?![a-z])")
_WORD_START = re.compile(r"(?<=[^-_. ])[-_. ]+\(?(?=[^\W\d_])")
_WORDS = re.compile(r"\d+|[^\W\d_]+|.")


def owners(masks: Collection[str], images: Collection[str], root: str = "") -> dict[str, list[str]]:
    """For each mask that has any, the images whose name it bears, perhaps with words after it.

    If none does, what all the names of a side share is cut, so that `mask_7` finds `bus_7`.
    Where the masks' folders fit several images, those of their `root` may tell them apart.
    """
    index = Index(images, by_role=True)

    def find(mask: str, stems: Iterable[str]) -> list[str]:
        for name in (folder_of(mask) + stem for stem in stems):
            if found := index.find(name):
                return (index.find(root + name) if len(found) > 1 else None) or found
        return []

    found = {mask: find(mask, _shortened(stem_of(mask))) for mask in masks}
    if not any(found.values()) and len(masks) > 1:
        (start, end), (mask_start, mask_end) = _shared_affixes(images), _shared_affixes(masks)
        cores = {m: stem_of(m).removeprefix(mask_start).removesuffix(mask_end) for m in masks}
        found = {mask: find(mask, [start + core + end]) for mask, core in cores.items()}
    return {mask: names for mask, names in found.items() if names}


def masks_among(images: Survey, doubtful: Collection[str], idle: Collection[str]) -> set[str]:
    """Those of `doubtful` that are named after an image, and say or show that they are masks.

    Looks never suffice, since a class may be bright spots on a dark ground. Such a file must also
    be tied to its image by its path, or be `idle`: no image in any case.
    """
    named = {name for name in doubtful if NAMED_AS_MASK.search(name)}
    masks = owners(named, set(images.names) - named) if named else {}
    rest = pd.Series(sorted(set(doubtful).difference(masks, *masks.values())), dtype=str)
    # One file says little, so those whose paths differ only in numbers are judged together.
    forms = rest.str.replace(r"\d+", "0", regex=True)
    drawn = set(rest[images.inspect(rest)["drawn"].groupby(forms).transform("mean") > 0.5])
    found = owners(drawn, set(images.names) - drawn - named) if drawn else {}

    def is_tied(mask: str, image: str) -> bool:
        adds_words = stem_of(image) in _shortened(stem_of(mask))[1:] and not masks
        return (
            adds_words or folder_of(mask) == folder_of(image) or bool(_HAS_MASK_WORD.search(mask))
        )

    return set(masks) | {m for m, names in found.items() if m in idle or is_tied(m, names[0])}


def kind_of(mask: str) -> str:
    """The same for `1_mask.png` and `1_mask_2.png`, which outline two lesions."""
    return re.sub(r"(?<=[^\W\d_])[-_. ]*\(?\d+\)?(?=\.\w+$)", "", mask)


def _shortened(stem: str) -> list[str]:
    """As it is, then without its last word, and so on. Numbers are no words."""
    return [stem, *(stem[: word.start()] for word in [*_WORD_START.finditer(stem)][::-1])]


def _shared_affixes(files: Iterable[str]) -> tuple[str, str]:
    """The whole words that all the stems start and end with."""
    stems = [_WORDS.findall(stem_of(file)) for file in files]
    start = common_start(stems)
    end = common_start(words[len(start) :][::-1] for words in stems)[::-1]
    return "".join(start), "".join(end)
