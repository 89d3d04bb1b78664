"""Compile the study's report."""

from medtokenbudget.folders import Folder
from medtokenbudget.report.typesetting import compile_report


def run(studies: list[Folder]) -> None:
    for study in studies:
        print(f"Wrote {compile_report(study.name)}.")
