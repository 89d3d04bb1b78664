"""Telling masks from images, and finding the image that each is named after."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from medtokenbudget.data.names import common_start, ending_of, without_suffix

_USUAL_ENDING = re.compile(r"_(segmentation|seg|mask)(_\d+)?$", re.IGNORECASE)
_WORD_START = re.compile(r"(?<=[^\W_])[-_. ]+\(?(?=[^\W\d_])")
_WORDS = re.compile(r"\d+|[^\W\d_]+|.")

Naming = Callable[[str], str]  # from a mask's file to the name of its image


def masked_image(mask: str) -> str:
    """For masks that are named like their images, or have one of the usual endings."""
    return _USUAL_ENDING.sub("", without_suffix(mask))


def named_as_masks(files: Sequence[str]) -> list[str]:
    """Those with a usual ending beside their image or, without any, those in a folder `masks`."""
    stems = set(map(without_suffix, files))
    beside = [f for f in files if masked_image(f) != without_suffix(f) and masked_image(f) in stems]
    return beside or [file for file in files if "masks" in file.lower().split("/")[:-1]]


def kind_of(mask: str) -> str:
    """The same for `1_mask.png` and `1_mask_2.png`, which outline two lesions."""
    return folder_of(mask) + _unnumbered(mask) + ending_of(mask)


def layout_between(mask: str, other: str) -> str:
    """A mask layout that fits one of these two kinds, and not the other."""
    for own, rival in ((mask, other), (other, mask)):
        if folders := [f for f in own.split("/")[:-1] if f not in rival.split("/")[:-1]]:
            return f"{folders[0]}/**/*"
    stems = {own: _unnumbered(own) for own in (mask, other)}
    shared = len("".join(common_start(map(_WORDS.findall, stems.values()))).rstrip("-_. "))
    tails = (f"*{stem[shared:]}*{ending_of(own)}" for own, stem in stems.items() if stem[shared:])
    return next(tails, f"*{ending_of(mask)}")


def by_other_endings(images: Iterable[str]) -> Naming:
    """For `1-gt` or `1_tumor_2`: the longest name among `images` to which a mask's adds words."""
    stems = {_stem(image) for image in images}

    def naming(mask: str) -> str:
        names = [masked_image(mask), *shortened(mask)]
        return next((name for name in names if _stem(name) in stems), names[0])

    return naming


def by_what_varies(images: Iterable[str], masks: Iterable[str]) -> Naming:
    """For `mask_1` and `bus_1`, or `1_manual` and `1_training`: what all of a side share is cut."""
    (start, end), (own_start, own_end) = _shared_affixes(images), _shared_affixes(masks)

    def naming(mask: str) -> str:
        core = _stem(mask).removeprefix(own_start).removesuffix(own_end)
        return f"{folder_of(mask)}{start}{core}{end}"

    return naming


def _shared_affixes(files: Iterable[str]) -> tuple[str, str]:
    """The whole words that all the stems start and end with."""
    words = [_WORDS.findall(_stem(file)) for file in files]
    start = common_start(words)
    end = common_start(own[len(start) :][::-1] for own in words)[::-1]
    return "".join(start), "".join(end)


def shortened(file: str) -> Iterator[str]:
    """Its name without the last word, then the last two, and so on. Numbers are no words."""
    folder, stem = folder_of(file), _stem(file)
    return (folder + stem[: word.start()] for word in [*_WORD_START.finditer(stem)][::-1])


def folder_of(file: str) -> str:
    return file[: file.rfind("/") + 1]


def _stem(file: str) -> str:
    return without_suffix(file[file.rfind("/") + 1 :])


def _unnumbered(file: str) -> str:
    return re.sub(r"(?<=[^\W\d_])[-_. ]*\(?\d+\)?$", "", _stem(file))
