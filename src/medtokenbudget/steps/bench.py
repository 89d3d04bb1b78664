"""Publish the timings, and put them into the tables and plots."""

from itertools import groupby
from pathlib import Path

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import RECORD, vouch
from medtokenbudget.pipeline.publishing import copy
from medtokenbudget.steps.tables import redraw


def run(timings: list[Path] | None) -> None:
    """Each lies in work/<study>/<step>/."""
    if not timings:
        raise UserError("This study has no method inside the backbone, so it has no speed.csv.")
    for study, files in groupby(timings, lambda file: file.parents[1].name):
        for file in files:
            copy(file, published := Path("results", study, file.name))
            vouch(published.with_name(RECORD), [published])
        redraw(Path("results", study))
