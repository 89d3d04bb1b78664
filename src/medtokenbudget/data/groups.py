"""Which images show one lesion or patient, and so must stay on one side of a split."""

from pathlib import Path

import pandas as pd

from medtokenbudget.data.labels import GROUP_COLUMNS, UNKNOWN, Columns, read_groups
from medtokenbudget.data.names import match_names, without_suffix
from medtokenbudget.data.problems import Problems, warn
from medtokenbudget.data.splits import link_groups

_OTHER_IDS = ("path_id", "dicom_id")  # from the layout, and from the header
_PLACEHOLDER = rf"{UNKNOWN}|^(0+|x+|no[-_ ]?id|patient[-_ ]?id|anon(ymous|ymi[sz]ed)?)$"


def with_metadata(
    rows: pd.DataFrame, path: Path, columns: Columns, problems: Problems
) -> pd.DataFrame:
    groups = read_groups(path, columns, problems)
    by_file = match_names(rows["file"], groups.index)
    by_name = match_names(rows["image"], groups.index)
    by_stem = match_names(rows["image"].map(without_suffix), groups.index)
    matches = [a or b or c for a, b, c in zip(by_file, by_name, by_stem, strict=True)]
    found = pd.Series([own[0] if len(own) == 1 else None for own in matches], rows.index, object)
    unknown = rows["image"][found.isna() & (rows["left_out"] == "")]
    problems.error(f"{path} must have exactly one row for", unknown)
    for column, ids in groups.reindex(found).set_axis(rows.index).items():
        own = rows.get(column, pd.Series("", rows.index))
        rows[column] = ids.where(ids.fillna("") != "", own)
        warn(
            f"the labels give these another {column}, and that in {path} is used",
            rows["image"][(own != "") & (own.str.casefold() != rows[column].str.casefold())],
        )
    return rows


def with_groups(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds `group`. An id from a path or a header becomes `patient_id`, if a table gives none."""
    rows = rows.assign(dicom_id=_header_ids(rows))
    links = [name for name in (*GROUP_COLUMNS, *_OTHER_IDS, "checksum") if name in rows]
    rows["group"] = link_groups(rows["image"], rows[links].map(str.casefold))
    for ids in (rows.pop(name) for name in _OTHER_IDS if name in rows):
        if (ids != "").any():
            given = rows.get("patient_id", ids)
            rows["patient_id"] = given.where(given != "", ids)
    return rows


def _header_ids(rows: pd.DataFrame) -> pd.Series:
    """The patient whom each DICOM header names. A table's patient id takes the header's place."""
    headers, given = rows["dicom_id"], rows.get("patient_id", pd.Series("", rows.index))
    named = headers != ""
    if named.sum() > 1 and headers[named].nunique() == 1:
        ignored, problem = named, "all DICOM headers have one patient id"
    else:
        ignored = headers.str.match(_PLACEHOLDER)
        problem = "DICOM headers have a placeholder for a patient id"
    warn(f"{problem}, which is ignored", rows["file"][ignored & (given == "")])
    headers = headers.mask(ignored, "")
    # An image whose cell is empty still belongs with the others of its header.
    both = (headers != "") & (given != "")
    renamed = given[both].groupby(headers[both]).agg(["first", "nunique"])
    in_table = renamed["first"][renamed["nunique"] == 1].to_dict()
    headers = headers.map(lambda header: in_table.get(header, header))
    return given.where(given != "", headers) if named.any() else headers


def has_id(rows: pd.DataFrame) -> pd.Series:
    return (rows[[name for name in GROUP_COLUMNS if name in rows]] != "").any(axis=1)
