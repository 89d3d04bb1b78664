"""Why images are left out of a study, and how that is said."""

from collections.abc import Mapping
from enum import StrEnum


class Reason(StrEnum):
    """Those that a user can allow."""

    unlabelled = "unlabelled"
    multilabel = "multilabel"
    rare = "rare"
    missing = "missing"
    unreadable = "unreadable"


_WORDS = {
    Reason.unlabelled: "without a class",
    Reason.multilabel: "with several classes",
    Reason.rare: "of too rare a class",
    Reason.missing: "without a file",
    Reason.unreadable: "unreadable",
    "class": "of a class that was not wanted",
    "named": "by name",
    "layout": "outside the layout",
    "copy": "as copies of others",
}


def describe(left_out: Mapping[str, int]) -> str:
    """One sentence from the counts by reason, or none."""
    parts = [f"{left_out[key]:,} {words}" for key, words in _WORDS.items() if left_out.get(key)]
    return f"Images left out: {', '.join(parts)}." if parts else ""
