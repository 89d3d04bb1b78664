"""Finding the file of each image that a label table lists."""

import re
from pathlib import Path

import pandas as pd

from medtokenbudget.data.checks import Survey
from medtokenbudget.data.labels import Columns, label_rows
from medtokenbudget.data.mask_names import named_as_masks
from medtokenbudget.data.names import match_names
from medtokenbudget.data.problems import Problems, some, together, warn
from medtokenbudget.data.twins import preferred, with_unlisted_twins
from medtokenbudget.errors import UserError


def rows_from_table(
    table: Path, columns: Columns, images: Survey | None, told: pd.DataFrame, problems: Problems
) -> pd.DataFrame:
    """Its rows, with their `file`, and the `twins` that hold the same image.

    `told` has what a layout says of each file.
    """
    rows, names = label_rows(table, columns, problems).reset_index(names="table_row"), [*told.index]
    found = match_names(rows["image"], names)
    rows["file"], rows["twins"] = [files[0] if files else "" for files in found], [()] * len(rows)
    shared = (rows["file"] != "") & rows["file"].duplicated(keep=False)
    problems.in_rows(table, rows["table_row"][shared], "different names for one file")
    if images is None or shared.any():
        return rows
    if not any(found):
        _refuse_patients(rows["image"], names, table)
    found = with_unlisted_twins(found, told)
    chosen = preferred(found, images)
    rows["file"] = [min(files, key=lambda own: own.count("/"), default="") for files in chosen]
    rows["twins"] = [
        tuple(own for own in files if own != file)
        for file, files in zip(rows["file"], found, strict=True)
    ]
    several = [files for files in chosen if len(files) > 1]
    looks = images.looks(file for files in several for file in files)
    if rivals := [own for own in several if len({looks[file].checksum for file in own}) > 1]:
        problems.add(
            f"A name in {table} fits several files in {images.files}: "
            f"{some(map(together, rivals))}. If each is an image with a row of its own, put the "
            f"folder before the name, as in {rivals[0][0]}. If not, choose among them with "
            "--layout, such as 'images/*', or give the masks among them with --masks."
        )
    unlabelled = sorted(set(names).difference(*found))
    advice = "Some are named like masks, which --masks reads." * bool(named_as_masks(names))
    warn(f"images have no row in {table}, and are left out", unlabelled, advice)
    return rows


def _refuse_patients(listed: pd.Series, names: list[str], table: Path) -> None:
    """If most names that it lists are those of folders, or the starts of the files' names."""
    files: dict[str, str] = {}
    for file in names:
        *folders, name = file.split("/")
        starts = [name[: separator.start()] for separator in re.finditer("[-_ ]", name)]
        files |= dict.fromkeys([*folders, *starts], file)
    if len(parts := [name for name in listed if name in files]) > len(listed) / 2:
        raise UserError(
            f"{table} seems to have a row for each patient: {parts[0]} is only a part of "
            f"{files[parts[0]]}. Give each image a row, with its whole name and a patient_id."
        )
