"""Why files and rows are left out of a study, and how that is said."""

from collections.abc import Mapping
from enum import StrEnum


class Reason(StrEnum):
    """Those that a user can allow."""

    unlabelled = "unlabelled"
    multilabel = "multilabel"
    rare = "rare"
    missing = "missing"
    unreadable = "unreadable"
    leaked = "leaked"


_IMAGES = {
    Reason.unlabelled: "without a class",
    Reason.multilabel: "with several classes",
    Reason.rare: "of too rare a class",
    Reason.missing: "without a file",
    Reason.unreadable: "unreadable",
    Reason.leaked: "of a lesion or patient of an earlier split",
    "class": "of a class that was not wanted",
    "named": "by name",
    "prefix": "with another kind of lesion id",
    "layout": "outside the layout",
    "unlisted": "without a row in the label table",
    "copy": "as copies of others",
}
OTHER_FILES = {
    "spare mask": "masks of no image in use",
    "mask layout": "masks outside the mask layout",
    "no image": "that hold no image",
}


def describe(left_out: Mapping[str, int], other_files: bool = False) -> str:
    """One sentence from the counts by reason, or none."""
    what, reasons = ("Other files", OTHER_FILES) if other_files else ("Images", _IMAGES)
    parts = [f"{left_out[key]:,} {words}" for key, words in reasons.items() if left_out.get(key)]
    return f"{what} left out: {', '.join(parts)}." if parts else ""
