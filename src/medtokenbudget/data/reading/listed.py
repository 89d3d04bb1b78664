"""Finding the files that a label table lists."""

from pathlib import Path

import pandas as pd

from medtokenbudget.data.reading.names import Index, other_types
from medtokenbudget.data.reading.omissions import Reason
from medtokenbudget.data.reading.problems import Problems, some, together, warn
from medtokenbudget.data.reading.survey import Survey


def with_files(rows: pd.DataFrame, table: Path, images: Survey, problems: Problems) -> pd.DataFrame:
    """Adds `file`, which is empty where there is none. Files without a row are set aside."""
    found, usual = Index(images.names).find_all(rows["listed"]), other_types(images.names)
    chosen = [[file for file in files if usual.get(file) not in files] for files in found]
    rows["file"] = [min(files, key=lambda file: file.count("/"), default="") for files in chosen]
    shared = (rows["file"] != "") & rows["file"].duplicated(keep=False)
    problems.in_rows(table, rows["table_row"][shared], "different names for one file")

    several = [files for files in chosen if len(files) > 1]
    if rivals := [f for f in several if images.inspect(pd.Series(f))["checksum"].nunique() > 1]:
        problems.add(
            f"A name in {table} fits several files in {images.files}: "
            f"{some(map(together, rivals))}. If each is an image with a row of its own, list it "
            f"as in {rivals[0][0]}. If not, choose among them with --layout, or give the masks "
            "among them with --masks."
        )
    unlisted = sorted(set(images.names).difference(*found))
    warn(f"images have no row in {table}, and are left out", unlisted)
    images.set_aside(unlisted, "unlisted")
    images.set_aside(set(images.names).difference(rows["file"]), "copy")
    return rows


def note_missing(rows: pd.DataFrame, images: Survey, problems: Problems) -> None:
    missing = rows[(rows["file"] == "") & (rows["left_out"] == "")]
    if missing.empty:
        return
    listed = some(f"{row.image} (row {row.table_row})" for row in missing.itertuples())
    problem = f"{len(missing):,} labelled images are missing: {listed}."
    if (rows["file"] != "").any():
        problems.add(f"{problem} Give their folder with another --images.", Reason.missing)
    else:
        problems.add(
            f"{problem} The files are like {some([*images.aside][:3]) or 'none'}. Each needs a row "
            "with its whole name, in the column that --image-column names."
        )
