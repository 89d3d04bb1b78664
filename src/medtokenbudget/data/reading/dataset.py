"""A data set as one table of images, with an account of all that it leaves out."""

import re
from dataclasses import dataclass

import pandas as pd

from medtokenbudget.data.decoding.greys import Scale, fit_scale
from medtokenbudget.data.limits import MAX_CLASSES
from medtokenbudget.data.reading.columns import UNKNOWN
from medtokenbudget.data.reading.inspections import dicom_header
from medtokenbudget.data.reading.labels import with_metadata
from medtokenbudget.data.reading.listed import note_missing
from medtokenbudget.data.reading.names import class_name, other_types
from medtokenbudget.data.reading.omissions import Reason
from medtokenbudget.data.reading.pairing import labelled_rows, unused_files
from medtokenbudget.data.reading.problems import Problems, collecting, some, together, warn
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.reading.survey import Survey, refuse_undecodable
from medtokenbudget.data.splitting.groups import leaking, with_groups
from medtokenbudget.data.splitting.splits import SPLITS
from medtokenbudget.errors import UserError

_INSPECTED = ["checksum", "greys", "header_id", "study", "series", "burnt_in"]


@dataclass(frozen=True)
class Dataset:
    rows: pd.DataFrame  # one for each image in use
    unused: pd.DataFrame  # the `file`, `row` and `reason` of all else
    grey_scale: Scale | None  # of its 16-bit images

    @property
    def left_out(self) -> dict[str, int]:
        return {str(reason): int(n) for reason, n in self.unused["reason"].value_counts().items()}


def read_dataset(
    sources: Sources, may_lack: bool = False, grey_scale: Scale | None = None
) -> Dataset:
    """With `may_lack`, an image that is missing keeps its row, with an empty `file`."""
    refuse_undecodable(sources.paths)
    with collecting(sources.leave_out) as problems:
        rows, images, masks = labelled_rows(sources, problems)
        rows = _chosen(rows, sources, problems)
        if sources.images and not may_lack:
            note_missing(rows, images, problems)
            _leave_out(rows, rows["file"] == "", Reason.missing)
        rows = masks.joined(_inspected(rows, images, problems))
        grouped = with_groups(rows[rows["left_out"] == ""])
        if "split" in rows and Reason.leaked in sources.leave_out:
            _leave_out(rows, leaking(grouped), Reason.leaked)
            grouped = grouped[~leaking(grouped)]
        _check_rows(grouped, problems)
        if sources.trained_on:
            _leave_out(rows, grouped["label"].isin(_rare_classes(grouped, problems)), Reason.rare)
    used = grouped[rows["left_out"][grouped.index] == ""].reset_index(drop=True)
    if used.empty:
        raise UserError("Every image is left out.")
    used["label"] = used["label"].cat.remove_unused_categories()
    rows["masks"] = rows["masks"].where(rows["left_out"] == "")
    return Dataset(used, unused_files(rows, images, masks), _scale(used, grey_scale))


def _leave_out(rows: pd.DataFrame, which: pd.Series, reason: str) -> None:
    """Each row is counted under its first reason."""
    which = which.reindex(rows.index, fill_value=False)
    rows.loc[which & (rows["left_out"] == ""), "left_out"] = str(reason)


def _chosen(rows: pd.DataFrame, sources: Sources, problems: Problems) -> pd.DataFrame:
    """With the metadata's ids, and with what the user does not want marked."""
    if sources.metadata:
        rows = with_metadata(rows, sources.metadata, sources, problems)
    if sources.columns.group and "lesion_id" not in rows:
        raise UserError(f"No table has a column named {sources.columns.group}.")
    if prefix := sources.lesion_prefix:
        if "lesion_id" not in rows or not rows["lesion_id"].str.startswith(prefix).any():
            raise UserError(f"No lesion_id starts with {prefix}.")
        _leave_out(rows, ~rows["lesion_id"].str.startswith(prefix), "prefix")
    classes, unwanted = rows["label"].cat.categories, [*map(class_name, sources.leave_out_classes)]
    if unknown := some(name for name in unwanted if name not in classes):
        problems.add(f"No class is named {unknown}. The classes are {some(classes)}.")
    doubtful = [name for name in classes if re.match(UNKNOWN, name) and name not in unwanted]
    advice = "If they mean that the class is not known, name them with --leave-out-class."
    warn("these count as classes", doubtful, advice)
    if unknown := some(sorted(set(sources.leave_out_images) - set(rows["image"]))):
        problems.add(f"`leave_out_images` names {unknown}, which it does not have.")
    _leave_out(rows, rows["label"].isin(unwanted), "class")
    _leave_out(rows, rows["image"].isin(sources.leave_out_images), "named")
    if (count := rows["label"][rows["left_out"] == ""].nunique()) > MAX_CLASSES:
        raise UserError(
            f"There are {count:,} classes, such as {some(classes, 3)}. The limit is {MAX_CLASSES}."
        )
    return rows


def _inspected(rows: pd.DataFrame, images: Survey, problems: Problems) -> pd.DataFrame:
    files = rows["file"].where(rows["left_out"] == "", "")
    found = images.check(files, problems, Reason.unreadable)
    # An image that was converted from DICOM belongs to the patient in that file's header.
    row_of = dict(zip(files, files.index, strict=True))
    for original, converted in other_types([*images.names, *images.aside]).items():
        if converted in row_of and images.aside.get(original) in ("copy", "layout", "unlisted"):
            for name, value in dicom_header(images.files.read(original)).items():
                found.loc[row_of[converted], name] = value
    problem = "DICOM headers say that these have a name in their pixels, so no report shows them"
    warn(problem, files[found["burnt_in"]])
    if Reason.unreadable in problems.leave_out:
        _leave_out(rows, found["fault"] != "", Reason.unreadable)
    return rows.join(found[_INSPECTED])


def _scale(rows: pd.DataFrame, given: Scale | None) -> Scale | None:
    ranges = rows["greys"].dropna()
    if ranges.empty:
        return given
    black, white = given or fit_scale(ranges.tolist())
    shown = ranges.map(lambda ends: min(ends[1], white) - max(ends[0], black))
    problem = f"16-bit images are shown from {black} to {white}, which leaves these few greys"
    warn(problem, rows["file"][ranges.index[shown < (white - black) / 16]])
    return black, white


def _check_rows(rows: pd.DataFrame, problems: Problems) -> None:
    classes = rows["label"].cat.remove_unused_categories().cat.categories
    alike = classes[classes.str.casefold().duplicated(keep=False)]
    problems.error("Classes differ only in letter case", alike)
    repeated = rows[(rows["checksum"] != "") & rows["checksum"].duplicated(keep=False)]
    identical = repeated.groupby("checksum", sort=False)
    names = identical["image"].agg(list).map(together)
    warn("files are identical, and each counts as an image", names)
    warn("identical images have different classes", names[identical["label"].nunique() > 1])


def _rare_classes(rows: pd.DataFrame, problems: Problems) -> list[str]:
    if "split" in rows:
        trained = set(rows["label"][rows["split"].isna() | (rows["split"] == "train")])
        rare = sorted(set(rows["label"].dropna()) - trained)
        problems.error("Classes have no training image", rare, Reason.rare)
        return rare
    lesions = rows.groupby("label", observed=True)["group"].nunique()
    small = lesions[lesions < len(SPLITS)]
    problem = f"Classes have fewer than {len(SPLITS)} lesions or patients, too few to split"
    problems.error(problem, [f"{name} ({count})" for name, count in small.items()], Reason.rare)
    return small.index.tolist()
