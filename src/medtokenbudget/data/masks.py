"""Joining masks to the images that they are named after."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from medtokenbudget.data.checks import check_masks, look_at, open_images
from medtokenbudget.data.names import masked_image, match_names, named_as_masks, without_suffix
from medtokenbudget.data.problems import Problems, warn
from medtokenbudget.data.tables import read_text


def is_listing(source: Path) -> bool:
    """A text file that only names the masked images."""
    return source.suffix.lower() == ".txt"


def without_masks(names: list[str], images: Path, sources: Sequence[Path]) -> list[str]:
    """Masks may lie in a folder among the images, or beside them if names tell them apart."""
    root = images.resolve()
    for masks in (source.resolve() for source in sources):
        if masks == root:
            in_folder = [name for name in names if "masks" in name.lower().split("/")]
            names = sorted(set(names) - set(named_as_masks(names) or in_folder))
        elif masks.is_relative_to(root):
            names = [name for name in names if not (root / name).is_relative_to(masks)]
    return names


def with_masks(
    rows: pd.DataFrame,
    sources: Sequence[Path],
    image_files: set[Path],
    looks: pd.DataFrame | None,
    problems: Problems,
) -> pd.DataFrame:
    """The first source that has an image's mask supplies it. `looks` are the images'."""
    rows = rows.assign(mask_source=-1, mask_file="", mask_exact=False, mask_orientation=1)
    rows["mask_checksum"] = ""
    wanted = rows["file"].where(rows["file"] != "", rows["image"]).map(without_suffix)
    for index, source in enumerate(sources):
        files = None if is_listing(source) else open_images(source)
        root = source.resolve()
        names = files.names() if files else read_text(source).split()
        found = _match(wanted, [n for n in names if root / n not in image_files], source, problems)
        new = found["file"][rows["mask_file"] == ""]
        if files:
            own = look_at(files, new, problems, masks=True)
            rows.loc[new.index, "mask_checksum"] = own["checksum"]
            rows.loc[new.index, "mask_orientation"] = check_masks(own, looks, new, problems)
        rows.loc[new.index, "mask_source"] = index
        rows.loc[new.index, "mask_file"] = new
        rows.loc[new.index, "mask_exact"] = found["exact"][new.index]
    return rows


def _match(images: pd.Series, masks: list[str], source: Path, problems: Problems) -> pd.DataFrame:
    """For those `images` that have one: its `file`, and whether the names are `exact`ly alike."""
    exactly = match_names(images, masks, masked_image)
    loosely = match_names(images.str.removesuffix("_downsampled"), masks, masked_image)
    found = {
        row: {"file": files[0], "exact": bool(exact), "others": files[1:]}
        for row, exact, loose in zip(images.index, exactly, loosely, strict=True)
        if (files := exact or loose)
    }
    matches = pd.DataFrame(found.values(), list(found), ["file", "exact", "others"])
    if matches.empty:
        problems.errors.append(f"No mask in {source} is named <image> or <image>_mask.")
    else:
        unused = sorted(set(masks).difference(*exactly, *loosely))
        warn(f"masks in {source} belong to no labelled image", unused)
    shared = matches["file"][matches[["file", "exact"]].duplicated()]
    problems.error(f"Masks in {source} fit several images", shared.unique())
    problems.error(f"Images have a second mask in {source}", matches["others"].explode().dropna())
    return matches.astype({"file": str, "exact": bool})
