"""Telling masks from images, and finding the image that each is named after."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from medtokenbudget.data.looks import Look
from medtokenbudget.data.names import common_start, without_suffix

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


def drawn_as_masks(looks: Mapping[str, Look]) -> list[str]:
    """Those that look like masks, and either fill a folder or bear a real image's name.

    A blank slice among real images does neither.
    """
    real = [name for name, look in looks.items() if not (look.like_a_mask or look.fault)]
    stems, real_in = set(map(without_suffix, real)), Counter(map(_folder, real))
    drawn = [name for name, look in looks.items() if look.like_a_mask] if real else []
    drawn_in = Counter(map(_folder, drawn))
    folders = {folder for folder, count in drawn_in.items() if count >= 9 * real_in[folder]}
    # A few such folders may hold patients' blank slices.
    filling = [looks[name].blank for name in drawn if _folder(name) in folders]
    if all(filling) or len(filling) < len(real) / 20:
        folders = set()
    beside = {name for name in drawn if stems.intersection(_shortened(name))}
    return [name for name in looks if name in beside or _folder(name) in folders]


def by_other_endings(images: Iterable[str]) -> Naming:
    """For `1-gt` or `1_tumor_2`: the longest name among `images` to which a mask's adds words."""
    stems = {_stem(image) for image in images}

    def naming(mask: str) -> str:
        names = [masked_image(mask), *_shortened(mask)]
        return next((name for name in names if _stem(name) in stems), names[0])

    return naming


def by_what_varies(images: Iterable[str], masks: Iterable[str]) -> Naming:
    """For `mask_1` and `bus_1`, or `1_manual` and `1_training`: what all of a side share is cut."""
    (start, end), (own_start, own_end) = _shared_affixes(images), _shared_affixes(masks)

    def naming(mask: str) -> str:
        core = _stem(mask).removeprefix(own_start).removesuffix(own_end)
        return f"{_folder(mask)}{start}{core}{end}"

    return naming


def _shared_affixes(files: Iterable[str]) -> tuple[str, str]:
    """The whole words that all the stems start and end with."""
    words = [_WORDS.findall(_stem(file)) for file in files]
    return "".join(common_start(words)), "".join(common_start(w[::-1] for w in words)[::-1])


def _shortened(file: str) -> Iterator[str]:
    """Its name without the last word, then the last two, and so on. Numbers are no words."""
    folder, stem = _folder(file), _stem(file)
    return (folder + stem[: word.start()] for word in [*_WORD_START.finditer(stem)][::-1])


def _folder(file: str) -> str:
    return file[: file.rfind("/") + 1]


def _stem(file: str) -> str:
    return without_suffix(file[file.rfind("/") + 1 :])
