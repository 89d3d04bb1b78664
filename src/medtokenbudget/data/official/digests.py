"""Telling whether a study's data is the paper's, however its archives were packed."""

import hashlib
from collections.abc import Mapping

import pandas as pd


def digest_of(content: bytes) -> str:
    """A letter keeps it text in YAML."""
    return "d" + hashlib.sha256(content).hexdigest()[:15]


def digest_rows(rows: pd.DataFrame) -> str:
    """Their order counts, since splits follow it."""
    return digest_of(rows.to_csv(index=False, header=False, lineterminator="\n").encode())


def describe_inputs(found: Mapping[str, str], pinned: Mapping[str, str]) -> str:
    """A sentence, unless nothing is pinned."""
    if other := [name for name in {**pinned, **found} if pinned.get(name) != found.get(name)]:
        return f"These inputs are not the paper's: {', '.join(other)}." if pinned else ""
    return "These are the paper's very inputs." if pinned else ""
