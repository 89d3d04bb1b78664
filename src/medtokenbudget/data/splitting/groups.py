"""Which images may show one lesion or patient, and so must stay on one side of a split."""

import logging
import re

import pandas as pd

from medtokenbudget.data.reading.columns import GROUP_COLUMNS, UNKNOWN
from medtokenbudget.data.reading.names import without_ending
from medtokenbudget.data.reading.problems import together, warn
from medtokenbudget.data.splitting.splits import SPLITS, link_groups
from medtokenbudget.data.splitting.stems import joined_by_names

log = logging.getLogger(__name__)

_HEADER_IDS = {"header_id": "patient id", "study": "study UID", "series": "series UID"}
IDS = (*GROUP_COLUMNS, "path_id", *_HEADER_IDS)
_PLACEHOLDER = rf"{UNKNOWN}|^(0+|x+|no[-_ ]?id|patient[-_ ]?id|anon(ymous|ymi[sz]ed)?)$"


def with_groups(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds `group`, and whether an image is `identified` by an id or `named` like others.

    An id from a path or a header becomes `patient_id`, where a table gives none.
    """
    rows = rows.assign(**{name: rows.get(name, "") for name in IDS}).fillna(dict.fromkeys(IDS, ""))
    given = rows["patient_id"].where(rows["patient_id"] != "", rows["path_id"])
    rows = rows.assign(**{name: _trusted(rows, name, given) for name in _HEADER_IDS})
    rows["header_id"] = rows["header_id"].mask(_overruled(rows), "")
    rows["patient_id"] = given.where(given != "", rows["header_id"])
    ids = comparable_ids(rows)
    people = ids[[*GROUP_COLUMNS]]
    has_id = (people != "").any(axis=1)
    # An id for each image may be one for each view, so ids that never repeat prove nothing.
    rows["identified"] = has_id & link_groups(rows["image"], people).duplicated().any()
    paths = rows["file"].map(without_ending)  # 1.jpg and 1.tif may be one picture
    groups = link_groups(rows["image"], ids.assign(checksum=rows["checksum"], path=paths))
    # Whoever gives both ids and splits has said which images belong together.
    # Otherwise, names may tell of the patient that several lesions belong to.
    unproven = ~has_id if "split" in rows else ~rows["identified"] | (rows["patient_id"] == "")
    rows["group"] = joined_by_names(rows[unproven], rows["image"], groups)
    sizes = groups.groupby(rows["group"]).transform("nunique")
    rows["named"] = sizes > 1
    if len(named := rows[rows["named"]]):
        example = together(named["image"][named["group"] == named["group"].iloc[0]].tolist())
        log.warning(
            f"Note: {len(named):,} images stay together in {named['group'].nunique():,} groups, "
            f"since their names or folders share a stem, as do {example}. "
            "Patient ids would take its place."
        )
    return rows


def comparable_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """The same for `P-012` and `p12`, and for `12`, `0012` and `12.0`."""

    def comparable(text: str) -> str:
        words = re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\d)[.,]0+$", "", text).casefold())
        return " ".join(word.lstrip("0") or "0" for word in words) or text

    return rows[[*IDS]].map(lambda text: text and comparable(text))


def leaking(rows: pd.DataFrame) -> pd.Series:
    """The images whose group is also in an earlier split: training, and then validation."""
    order = rows["split"].map({split: rank for rank, split in enumerate(SPLITS)})
    return order > order.groupby(rows["group"]).transform("min")


def _trusted(rows: pd.DataFrame, name: str, given: pd.Series) -> pd.Series:
    """A header's id, unless anonymising left it."""
    ids = rows[name]
    if (ids != "").sum() > 1 and ids[ids != ""].nunique() == 1:
        ignored, problem = ids != "", f"all DICOM headers have one {_HEADER_IDS[name]}"
    else:
        ignored = ids.str.match(_PLACEHOLDER)
        problem = f"DICOM headers have a placeholder for a {_HEADER_IDS[name]}"
    warn(f"{problem}, which is ignored", rows["file"][ignored & (given == "")])
    return ids.mask(ignored, "")


def _overruled(rows: pd.DataFrame) -> pd.Series:
    """Where a table's patient ids part those who share a header's. They must repeat to count."""
    listed = rows["patient_id"].where((rows["patient_id"] != "") & (rows["header_id"] != ""))
    parted = listed.groupby(rows["header_id"]).transform("nunique") > 1
    parted &= listed.notna() & listed.dropna().duplicated().any()
    problem = "DICOM headers join patients that the table parts, and the table counts"
    warn(problem, rows["file"][parted])
    return parted
