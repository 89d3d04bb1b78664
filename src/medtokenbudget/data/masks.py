"""Joining masks to the images that they are named after."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from medtokenbudget.data.checks import Survey, check_masks
from medtokenbudget.data.files import place_of
from medtokenbudget.data.layouts import fitting
from medtokenbudget.data.mask_looks import drawn_as_masks
from medtokenbudget.data.mask_matching import match_masks
from medtokenbudget.data.mask_names import kind_of, layout_between, named_as_masks
from medtokenbudget.data.names import without_suffix
from medtokenbudget.data.problems import Problems, some, warn
from medtokenbudget.data.tables import read_text
from medtokenbudget.errors import UserError


def is_listing(source: Path) -> bool:
    """A text file that only names the masked images."""
    return source.suffix.lower() == ".txt"


def without_masks(images: Survey, sources: Sequence[Path], layout: str | None) -> list[str]:
    """The names of the images. Masks may lie in a folder among them, or right beside them."""
    roots = tuple(part.place for part in images.files.parts.values())
    masks = set()
    for source in map(place_of, sources):
        held = [name for name in images.names if images.files.place(name).startswith(source)]
        if source.startswith(roots) and source not in roots:
            masks.update(held)
            continue
        named = set(named_as_masks(held))
        if layout and len(declared := fitting(layout, held)) < len(held):
            named.update(declared)
        looks = images.looks(name for name in held if name not in named)
        found = named.union(drawn_as_masks(looks, expected=True))
        alike = [name for name, look in looks.items() if look.like_a_mask]
        masks.update(found or (alike if len(alike) < len(held) else []))
    return [name for name in images.names if name not in masks]


def with_masks(
    rows: pd.DataFrame,
    sources: Sequence[Path],
    layout: str | None,
    images: Survey | None,
    names: list[str],
    problems: Problems,
) -> pd.DataFrame:
    """The first source that has an image's masks supplies them. `names` are all the images'.

    Rows that are left out get none. `mask_files` has the name, checksum and orientation of each
    mask, and `mask_file` the first name.
    """
    rows = rows.assign(mask_source=-1, mask_file="", mask_exact=False, mask_files=None)
    if not sources:
        return rows
    claimants, files = _claimants(rows, names), images.files if images else None
    image_places = set(map(files.place, names)) if files else set()
    for index, source in enumerate(sources):
        masks = None if is_listing(source) else Survey.of(source, masks=True)
        offered = masks.names if masks else read_text(source).split()
        offered = [
            name for name in offered if not masks or masks.files.place(name) not in image_places
        ]
        found = match_masks(claimants, _chosen(offered, layout, source), source, files, problems)
        found = found[(rows["mask_file"] == "")[found.index]]
        rows.loc[found.index, "mask_source"] = index
        rows.loc[found.index, "mask_file"] = found["first"]
        rows.loc[found.index, "mask_exact"] = found["exact"]
        if masks and len(found):
            checked = _checked(found["files"], masks, rows["file"], images, problems)
            rows.loc[found.index, "mask_files"] = checked
    return rows


def _claimants(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Every image that a mask may belong to, once. Those without a row have a negative index."""
    unlabelled = sorted(set(names).difference(rows["file"], *rows["twins"]))
    rows = rows[rows["left_out"] != "copy"]
    labelled = rows["file"].where(rows["file"] != "", rows["image"])
    index = pd.Index([*rows.index, *range(-len(unlabelled), 0)])
    studied = index.isin(rows.index[rows["left_out"] == ""])
    stems = [*map(without_suffix, [*labelled, *unlabelled])]
    return pd.DataFrame({"name": stems, "labelled": index >= 0, "studied": studied}, index)


def _chosen(masks: list[str], layout: str | None, source: Path) -> list[str]:
    if not layout:
        return masks
    if not (chosen := fitting(layout, masks)):
        like = some(masks[:3]) or "none"
        raise UserError(f"No file fits the mask layout {layout} in {source}. It has {like}.")
    return [*chosen]


def _checked(
    found: pd.Series, masks: Survey, files: pd.Series, images: Survey | None, problems: Problems
) -> pd.Series:
    """Each row's distinct masks, from the names `found`. `files` are the rows' images."""
    listed = found.explode().rename("file").rename_axis("row").reset_index()
    looks = masks.check(listed["file"], problems)
    under = images.table(files[listed["row"]].set_axis(listed.index)) if images else None
    listed["checksum"] = looks["checksum"]
    listed["orientation"] = check_masks(looks, under, listed["file"], problems)
    listed = listed.drop_duplicates(["row", "checksum"])
    _check_several(listed[listed["row"].duplicated(keep=False)], masks, problems)
    parts: dict[int, list[list[object]]] = {}
    for row, *part in listed.itertuples(index=False):
        parts.setdefault(row, []).append(part)
    return pd.Series(parts)


def _check_several(listed: pd.DataFrame, masks: Survey, problems: Problems) -> None:
    """Two lesions of an image may be joined, but not its lung and its infection."""
    first = listed.groupby("row")["file"].transform("first")
    unlike = listed["file"].map(kind_of) != first.map(kind_of)
    if pairs := [*zip(first[unlike], listed["file"][unlike], strict=True)]:
        problems.add(
            f"Images have masks of different kinds in {masks.files}: "
            f"{some(map(' and '.join, pairs), limit=3)}. Choose one kind with --mask-layout, "
            f"such as '{layout_between(*pairs[0])}'."
        )
    else:
        further = listed["file"][listed["row"].duplicated()]
        warn("these are further masks of one image, and are joined with its first", further)
