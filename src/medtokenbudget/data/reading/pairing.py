"""Giving each file its part: an image with its class, a mask, or a reason to be left out."""

import shlex
from collections.abc import Mapping, Sequence

import pandas as pd

from medtokenbudget.data.files import as_paths
from medtokenbudget.data.reading.folders import rows_from_paths, with_folder_splits
from medtokenbudget.data.reading.labels import read_labels
from medtokenbudget.data.reading.layouts import read_layout
from medtokenbudget.data.reading.listed import with_files
from medtokenbudget.data.reading.mask_names import NAMED_AS_MASK, masks_among
from medtokenbudget.data.reading.masks import Masks
from medtokenbudget.data.reading.names import Index, class_name
from medtokenbudget.data.reading.problems import Problems, some
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.reading.survey import Survey
from medtokenbudget.errors import UserError


def labelled_rows(sources: Sources, problems: Problems) -> tuple[pd.DataFrame, Survey, Masks]:
    """The rows have `image`, `label`, `file`, `left_out`, `row`, and any ids and `split`."""
    if not (sources.labels or sources.images):
        raise UserError("Give a label table, or images in one folder per class.")
    if not sources.labels and (sources.columns.label or sources.columns.split):
        raise UserError("A label or split column must be in the table given as labels.")
    images, table = Survey(sources.images), pd.DataFrame()
    if sources.labels:
        table = read_labels(sources.labels, sources, problems, images.names)
    masks = Masks(sources, table, images, problems)
    told = read_layout(sources.layout, images.names)
    if sources.labels and "label" in told:
        raise UserError("Give the classes either in --labels or as {class} in --layout.")

    if not masks.by_column:
        _part_masks_from_images(images, masks, table, told, problems)
    images.set_aside(set(images.names).difference(told.index), "layout")
    if sources.labels:
        rows = with_files(table, sources.labels, images, problems)
    else:
        rows = rows_from_paths(images, told)
    for column in told.columns.difference(rows.columns):
        rows[column] = rows["file"].map(told[column])
    if sources.resplit or not sources.trained_on:
        rows = rows.drop(columns="split", errors="ignore")
    elif "split" not in rows:
        rows = with_folder_splits(rows, problems)
    rows["label"] = joined_classes(rows["label"], sources.join_classes)
    rows["row"] = rows.index  # how committed predictions refer to an image
    return rows, images, masks


def joined_classes(labels: pd.Series, joins: Mapping[str, Sequence[str]]) -> pd.Series:
    """Classes that are not named stay as they are."""
    names: dict[str, str] = {}
    for new, parts in joins.items():
        for part in map(class_name, parts):
            if part not in (classes := labels.cat.categories):
                raise UserError(f"No class is named {part}. The classes are {some(classes, 40)}.")
            if names.setdefault(part, class_name(new)) != class_name(new):
                raise UserError(f"The class {part} is joined into both {names[part]} and {new}.")
    if not names:
        return labels
    return labels.astype(object).map(lambda name: names.get(name, name)).astype("category")


def _part_masks_from_images(
    images: Survey, masks: Masks, table: pd.DataFrame, told: pd.DataFrame, problems: Problems
) -> None:
    """Where the user has not said that masks lie, they stop the run. Else they would be images."""
    shared, possible, sure = masks.among_images(), set(images.names) & set(told.index), set()
    if len(table):
        found = Index(possible).find_all(table["listed"])
        possible, sure = set().union(*found), {files[0] for files in found if len(files) == 1}
    doubtful = (possible | set(shared)) - sure
    drawn = masks_among(images, doubtful, idle=doubtful if len(table) else doubtful - possible)
    images.set_aside(drawn, "mask")
    masks.set_aside((shared[name] for name in shared if name in sure | (possible - drawn)), "image")
    unowned = filter(NAMED_AS_MASK.search, possible - sure - drawn)
    if stray := some(sorted({*drawn.difference(shared), *unowned}), limit=3):
        places = (shlex.quote(str(path)) for path in as_paths(masks.sources.images))
        problems.add(
            f"Files seem to be masks, but are not read as any image's: {stray}. If they lie among "
            f"their images, add {' '.join(f'--masks {place}' for place in places)}. To pass them "
            "over, give a --layout that they do not fit. If they are images, list them in --labels."
        )


def unused_files(rows: pd.DataFrame, images: Survey, masks: Survey) -> pd.DataFrame:
    """The `file`, `row` and `reason` of every file and row that is not used."""
    spare = dict.fromkeys(masks.names, "spare mask") | masks.aside
    files = {masks.files.place(name): (name, reason) for name, reason in spare.items()}
    for name, reason in images.aside.items():
        place = images.files.place(name)
        if reason != "mask" and files.get(place, ("", ""))[1] != "mask layout":
            files[place] = name, reason
    used = {masks.files.place(name) for listed in rows["masks"].dropna() for name, *_ in listed}
    used.update(map(images.files.place, images.names))
    others = [files[place] for place in files if place not in used]
    left_out = rows[rows["left_out"] != ""].rename(columns={"left_out": "reason"})
    left_out = left_out[["file", "row", "reason"]].astype({"row": "Int64"})
    return pd.concat([left_out, pd.DataFrame(others, columns=["file", "reason"])])
