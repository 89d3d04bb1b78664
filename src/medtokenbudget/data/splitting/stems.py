"""Keeping images together by their names, as for `7_left` and `7_right`, or augmented copies."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from medtokenbudget.data.reading.names import folder_of, stem_of
from medtokenbudget.data.splitting.splits import link_groups, split_named

_FEWEST_STEMS, _FEWEST_SHARED = 10, 5  # fewer are more likely classes, clinics or views
_LARGEST_SHARE, _LARGEST = 0.2, 1000  # of one patient's images
_MOSTLY = 0.75  # of the shared stems must be small; among large ones, they are rare subtypes
_CHANCE = 0.02  # the share of random names that may begin alike
_GLUED = re.compile(r"(?<![^\W_])([^\W\d_]*\d+)([^\W\d_]+)(?![^\W_])")  # as 7L or img7left

Words = dict[int, list[str]]  # by row


def joined_by_names(rows: pd.DataFrame, images: pd.Series, groups: pd.Series) -> pd.Series:
    """The `groups` of all `images`, joined wherever the names of `rows` give many small ones."""
    paths = rows["file"].where(rows["file"] != "", rows["image"]).str.replace("\\", "/")
    folders, names = paths.map(_folders), paths.map(stem_of)
    words, everywhere = names.map(_words), pd.Series("", rows.index)
    splits = rows.get("split", everywhere).fillna("")
    kinds = rows["label"].astype(str) + "/" + splits
    # Where numbering starts again in each folder, a name means nothing outside its own.
    restarts = names.duplicated().mean() > 0.1
    scopes = paths.map(folder_of) if restarts else everywhere
    folders_are_classes = (rows["label"].groupby(folders).nunique() <= 1).all()
    readings = [  # of each image's words, and among which images they count
        ((rows["lesion_id"] + " " + rows["patient_id"]).map(_words), everywhere),
        (words, scopes),
        (_originals(words), scopes),
        (folders.map(lambda folder: [folder]), everywhere),
        # A shared end, as in flip_7, counts only among like images: cat_7 and dog_7 just count up.
        (words.map(lambda found: found[::-1]), paths.map(folder_of) + kinds),
        # One name in several folders, as left/7 and right/7.
        (names.map(lambda name: [name]), kinds if folders_are_classes else splits),
    ]
    largest = min(_LARGEST, max(2, _LARGEST_SHARE * len(images)))
    for reading, among in readings:
        stems = _shared_stems(reading.to_dict(), among, kinds.to_dict(), largest)
        if stem_by_row := {row: str(number) for number, stem in enumerate(stems) for row in stem}:
            links = pd.DataFrame({"group": groups, "stem": pd.Series(stem_by_row)}).fillna("")
            joined = link_groups(images, links)
            if joined.value_counts().max() <= max(largest, groups.value_counts().max()):
                groups = joined
    return groups


def _shared_stems(
    words: Words, scopes: pd.Series, kinds: dict[int, str], largest: float
) -> Iterator[list[int]]:
    """The rows of each shortest start that parts its siblings into many small groups."""
    sizes = Counter(kinds.values())

    def is_small(rows: list[int]) -> bool:
        """And not most of a class, which its name may simply tell."""
        held = Counter(kinds[row] for row in rows)
        return len(rows) <= largest and all(2 * held[k] <= max(8, sizes[k]) for k in held)

    def within(rows: list[int], depth: int) -> Iterator[list[int]]:
        branches = defaultdict(list)
        for row in rows:
            branches[tuple(words[row][depth : depth + 1])].append(row)
        shared = {word: branch for word, branch in branches.items() if word and len(branch) > 1}
        small = [word for word, branch in shared.items() if is_small(branch)]
        fewest = max(_FEWEST_SHARED, _MOSTLY * len(shared))
        many = len(branches) >= _FEWEST_STEMS and len(small) >= fewest
        if many and sum(len(shared[word]) for word in small) > _CHANCE * len(rows):
            yield from map(shared.pop, small)
        for branch in shared.values():
            yield from within(branch, depth + 1)

    for rows in scopes.groupby(scopes).groups.values():
        yield from within([*rows], 0)


def _originals(words: pd.Series) -> pd.Series:
    """The shortest name that each holds whole, as `aug_im7_0` holds `im7`. Numbers are no names."""
    names = {" ".join(found) for found in words if not "".join(found).isdigit()}

    def original(found: list[str]) -> list[str]:
        spans = (" ".join(found[a:b]) for a, b in combinations(range(len(found) + 1), 2))
        return sorted(names.intersection(spans), key=lambda name: (len(name), name))[:1]

    return words.map(original)


def _folders(path: str) -> str:
    return "/".join(folder for folder in path.split("/")[:-1] if not split_named(folder))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", _GLUED.sub(r"\1 \2", name.casefold()))
