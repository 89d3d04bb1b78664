"""Which image each mask of one source belongs to."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from medtokenbudget.data import mask_names
from medtokenbudget.data.files import ImageFiles, place_of
from medtokenbudget.data.names import match_names, without_role_words
from medtokenbudget.data.problems import Problems, some, warn


def match_masks(
    images: pd.DataFrame,
    masks: list[str],
    source: Path,
    files: ImageFiles | None,
    problems: Problems,
) -> pd.DataFrame:
    """For the studied images that have any: their masks' `files`, and if the names are `exact`.

    `images` has every image's `name`, and whether it is `labelled` and `studied`. The others take
    part so that a studied image of the same name does not get their masks.
    """
    places = {prefix: part.place for prefix, part in files.parts.items()} if files else {}
    # Masks within one of several sources of images are for that one.
    holding = next((prefix for prefix, place in places.items() if place == place_of(source)), "")
    own = images["name"][images["name"].str.startswith(holding)]
    matches = _by_name(own, images["name"], masks)
    if ties := _count_ties(matches):
        again = _by_name(own, images["name"], masks, lambda own: without_role_words(own) or own)
        matches = again if len(again) and _count_ties(again) < ties else matches
    if _shared(matches).any() and (nearest := _nearest_part(source, places)):
        near = own[matches.index].str.startswith(nearest)
        if near.any() and not near.all():
            problem = f"masks in {source} fit images of several sources, and go to the nearest"
            warn(problem, [nearest])
            matches = matches[near]
    if matches.empty:
        problems.add(
            f"No mask in {source} is named after its image, as <image> or <image>_mask would be. "
            f"It has {some(masks[:3]) or 'none'}, and the images are {some(own[:3])}."
        )
        return matches
    return _undisputed(matches.join(images), masks, source, problems)


def _by_name(
    images: pd.Series, all_images: pd.Series, masks: list[str], folder: Callable[[str], str] = str
) -> pd.DataFrame:
    """For those `images` that have any masks. `folder` gives the name that a folder counts as."""
    exactly = loosely = match_names(images, masks, mask_names.masked_image, folder)
    if not images.equals(plain := images.str.removesuffix("_downsampled")):
        loosely = match_names(plain, masks, mask_names.masked_image, folder)
    if not all(exactly):
        otherwise = match_names(images, masks, mask_names.by_other_endings(all_images), folder)
        exactly = [usual or other for usual, other in zip(exactly, otherwise, strict=True)]
    if guessed := not any(exactly) and not any(loosely) and len(masks) > 1:
        exactly = match_names(images, masks, mask_names.by_what_varies(all_images, masks), folder)
    found = {
        row: (files, files[0], bool(exact))
        for row, exact, loose in zip(images.index, exactly, loosely, strict=True)
        if (files := exact or loose)
    }
    matches = pd.DataFrame(found.values(), list(found), ["files", "first", "exact"])
    return matches.astype({"exact": bool}).assign(guessed=guessed)


def _shared(matches: pd.DataFrame) -> pd.Series:
    return matches.duplicated(["first", "exact"], keep=False)


def _count_ties(matches: pd.DataFrame) -> int:
    """The images that share a mask, and those with masks in several folders."""
    folder_of = mask_names.folder_of
    spread = sum(folder_of(files[0]) != folder_of(files[-1]) for files in matches["files"])
    return spread + int(_shared(matches).sum())


def _nearest_part(source: Path, places: dict[str, str]) -> str:
    """The prefix of the one source of images whose path has the most in common with `source`."""

    def folders(place: str) -> set[str]:
        return {without_role_words(own.removesuffix(".zip")) for own in Path(place).parts} - {""}

    own = folders(place_of(source))
    common = {prefix: len(own & folders(place)) for prefix, place in places.items()}
    nearest = [prefix for prefix, count in common.items() if count == max(common.values())]
    return nearest[0] if len(nearest) == 1 else ""


def _undisputed(
    matches: pd.DataFrame, masks: list[str], source: Path, problems: Problems
) -> pd.DataFrame:
    """The studied images' matches, without those that another labelled image has too."""
    labelled = matches[matches["labelled"]]
    studied = labelled[labelled["studied"]]
    disputed, doubtful = _shared(labelled)[studied.index], _shared(matches)[studied.index]
    advice = "put them in folders named as the images' are"
    problem = f"Masks in {source} fit several images, so {advice}"
    problems.error(problem, studied["first"][disputed].unique())
    warn(
        f"masks in {source} fit an unlabelled image too, and go to the labelled one",
        studied["first"][doubtful & ~disputed],
        f"If that is wrong, {advice}.",
    )
    guesses = studied[studied["guessed"]][:3]
    pairs = map("{} for {}".format, guesses["first"], guesses["name"])
    warn("masks are matched by the part of their names that varies, such as", pairs)
    if not disputed.any():
        unused = set(masks).difference(*labelled.drop_duplicates("first")["files"])
        warn(f"masks in {source} belong to no labelled image", sorted(unused))
    return studied[~disputed]
