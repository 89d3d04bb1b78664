"""Telling, by their pixels, the masks that lie among images.

One file says little: a dark slice looks like a mask, and a blurred mask may not. So the files
whose names have one form are judged together.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

from medtokenbudget.data.looks import Look
from medtokenbudget.data.mask_names import folder_of, shortened
from medtokenbudget.data.names import ending_of, without_ending

_FEWEST_VOTES = 3
_MOST_TO_ONE = 20  # masks to an image, or images to a mask


def drawn_as_masks(looks: Mapping[str, Look], expected: bool = False) -> list[str]:
    """`expected` says that the user has named this place as one with masks, however few."""
    readable = [name for name, look in looks.items() if not look.fault]
    alike = {name for name in readable if looks[name].like_a_mask}
    drawn = {name for name in alike if not looks[name].blank}
    if not (alike if expected else drawn):
        return []
    beside = _bearing_a_name(alike, (name for name in readable if name not in alike))
    masks = beside | _voted(readable, alike)
    # Among line drawings or traces, the few that happen to have shades make no set of images.
    drawn_share = _shares(readable, drawn - beside, _form)
    images = sum(drawn_share[name] <= 1 / 3 for name in set(readable) - masks - alike)
    if not (images and images / _MOST_TO_ONE <= len(masks & drawn) <= images * _MOST_TO_ONE):
        masks = beside if expected else set()
    return [name for name in looks if name in masks]


def _voted(names: list[str], alike: set[str]) -> set[str]:
    """A name whose form is too rare goes with its folder's files of its type, or with its like."""
    forms, name_forms = Counter(map(_form, names)), Counter(map(_name_form, names))
    by_form, by_name = _shares(names, alike, _form), _shares(names, alike, _name_form)
    by_folder = _shares(names, alike, lambda name: folder_of(name) + ending_of(name))

    def is_mask(name: str) -> bool:
        if forms[_form(name)] >= _FEWEST_VOTES:
            return by_form[name] > 2 / 3
        recurring = name_forms[_name_form(name)] >= _FEWEST_VOTES  # as each patient's `seg.png`
        return by_folder[name] >= 0.9 or (recurring and by_name[name] >= 0.9)

    return set(filter(is_mask, names))


def _bearing_a_name(alike: Iterable[str], images: Iterable[str]) -> set[str]:
    """Those with an image's name in its folder, perhaps with a word before it or words after it."""
    stems = set(map(without_ending, images))

    def names_in(mask: str) -> list[str]:
        stem = without_ending(mask)
        return [stem, re.sub(r"(?<![^/])[^\W\d_]+[-_. ]+(?=[^/]+$)", "", stem), *shortened(mask)]

    return {mask for mask in alike if stems.intersection(names_in(mask))}


def _shares(
    names: Collection[str], chosen: Collection[str], key: Callable[[str], str]
) -> dict[str, float]:
    """For each name, the share of those with its `key` that are `chosen`."""
    sizes, counts = Counter(map(key, names)), Counter(map(key, chosen))
    return {name: counts[key(name)] / sizes[key(name)] for name in names}


def _form(file: str) -> str:
    return re.sub(r"\d+", "#", file)


def _name_form(file: str) -> str:
    return _form(file.rpartition("/")[2])
