"""Write the tables, the plots and report.html."""

import json
from pathlib import Path

from medtokenbudget.evaluation.named_probabilities import write_named
from medtokenbudget.evaluation.predictions import find_runs
from medtokenbudget.folders import Folder
from medtokenbudget.report.documents import write_pictures, write_plots, write_tables
from medtokenbudget.report.html.gallery import Mistake
from medtokenbudget.report.reproduction import Report


def run(
    out: Path,
    evaluation: Path,
    files: list[Path],
    besides: list[Path],
    mistakes: Path | None,
    manifest: Path,
    masks: Folder | None,
    predictions: list[Folder],
) -> None:
    report, runs = Report([*evaluation.iterdir(), *files, *besides]), find_runs(predictions)
    for name in ("latex", "figures", "pictures", "probabilities"):
        (out / name).mkdir()
    write_tables(out / "latex", report)
    write_plots(out / "figures", report)
    worst = [Mistake(*found) for found in json.loads(mistakes.read_bytes())] if mistakes else []
    write_pictures(out / "pictures", report, manifest, masks, runs, worst)
    write_named(out / "probabilities", runs, manifest, report.main.budget)
