"""Joining masks to the images that they are named after."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from medtokenbudget.data import mask_names
from medtokenbudget.data.checks import Survey, check_masks
from medtokenbudget.data.files import place_of
from medtokenbudget.data.names import match_names, without_suffix
from medtokenbudget.data.problems import Problems, some, warn
from medtokenbudget.data.tables import read_text


def is_listing(source: Path) -> bool:
    """A text file that only names the masked images."""
    return source.suffix.lower() == ".txt"


def without_masks(images: Survey, sources: Sequence[Path]) -> list[str]:
    """The names of the images. Masks may lie in a folder among them, or right beside them."""
    roots = tuple(part.place for part in images.files.parts.values())
    masks = set()
    for source in map(place_of, sources):
        held = [name for name in images.names if images.files.place(name).startswith(source)]
        if source.startswith(roots) and source not in roots:
            masks.update(held)
            continue
        named = set(mask_names.named_as_masks(held))
        looks = images.looks(name for name in held if name not in named)
        found = named.union(mask_names.drawn_as_masks(looks))
        alike = [name for name, look in looks.items() if look.like_a_mask]
        masks.update(found or (alike if len(alike) < len(held) else []))
    return [name for name in images.names if name not in masks]


def with_masks(
    rows: pd.DataFrame,
    sources: Sequence[Path],
    images: Survey | None,
    names: list[str],
    problems: Problems,
) -> pd.DataFrame:
    """The first source that has an image's masks supplies them. `names` are all the images'.

    `mask_files` has the name, checksum and orientation of each, and `mask_file` the first name.
    """
    rows = rows.assign(mask_source=-1, mask_file="", mask_exact=False, mask_files=None)
    wanted = rows["file"].where(rows["file"] != "", rows["image"]).map(without_suffix)
    image_places = {images.files.place(name) for name in names} if images else set()
    for index, source in enumerate(sources):
        masks = None if is_listing(source) else Survey.of(source, masks=True)
        offered = masks.names if masks else read_text(source).split()
        offered = [
            name for name in offered if not masks or masks.files.place(name) not in image_places
        ]
        own = wanted[wanted.str.startswith(_part_holding(source, images))]
        found = _match(own, [*own, *names], offered, source, problems)
        found = found[(rows["mask_file"] == "")[found.index]]
        rows.loc[found.index, "mask_source"] = index
        rows.loc[found.index, "mask_file"] = found["files"].map(lambda files: files[0])
        rows.loc[found.index, "mask_exact"] = found["exact"]
        if masks and len(found):
            checked = _checked(found["files"], masks, rows["file"], images, problems)
            rows.loc[found.index, "mask_files"] = checked
    return rows


def _part_holding(source: Path, images: Survey | None) -> str:
    """Masks within one of several sources of images are for that one. Returns its prefix."""
    parts = images.files.parts if images else {}
    return next((name for name, part in parts.items() if place_of(source) == part.place), "")


def _match(
    images: pd.Series, all_images: list[str], masks: list[str], source: Path, problems: Problems
) -> pd.DataFrame:
    """For those `images` that have any: their `files`, and whether the names match `exact`ly."""
    exactly = match_names(images, masks, mask_names.masked_image)
    loosely = match_names(images.str.removesuffix("_downsampled"), masks, mask_names.masked_image)
    if not all(exactly):
        otherwise = match_names(images, masks, mask_names.by_other_endings(all_images))
        exactly = [usual or other for usual, other in zip(exactly, otherwise, strict=True)]
    if not any(exactly) and not any(loosely) and len(masks) > 1:
        exactly = match_names(images, masks, mask_names.by_what_varies(all_images, masks))
        pairs = [f"{own[0]} for {image}" for image, own in zip(images, exactly, strict=True) if own]
        warn("masks are matched by the part of their names that varies, such as", pairs[:3])
    found = {
        row: {"files": files, "first": files[0], "exact": bool(exact)}
        for row, exact, loose in zip(images.index, exactly, loosely, strict=True)
        if (files := exact or loose)
    }
    matches = pd.DataFrame(found.values(), list(found), ["files", "first", "exact"])
    shared = matches.duplicated(["first", "exact"], keep=False)
    problem = (
        f"Masks in {source} fit several images, so put them in folders named as the images' are"
    )
    problems.error(problem, matches["first"][shared].unique())
    if matches.empty:
        problems.add(
            f"No mask in {source} is named after its image, as <image> or <image>_mask would be. "
            f"It has {some(masks[:3]) or 'none'}, and the images are {some(images[:3])}."
        )
    elif not shared.any():
        unused = sorted(set(masks).difference(*matches["files"]))
        warn(f"masks in {source} belong to no labelled image", unused)
    return matches[~shared].astype({"exact": bool})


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
    further = listed["file"][listed["row"].duplicated()]
    warn("these are further masks of one image, and are joined with its first", further)
    parts: dict[int, list[list[object]]] = {}
    for row, *part in listed.itertuples(index=False):
        parts.setdefault(row, []).append(part)
    return pd.Series(parts)
