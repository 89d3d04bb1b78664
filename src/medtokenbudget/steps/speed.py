"""Time the methods that save the backbone's work."""

from pathlib import Path

from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.folders import Folder
from medtokenbudget.result_files import SPEED
from medtokenbudget.serving.timing import by_name, speeds
from medtokenbudget.spreadsheets import read_csv, write_csv


def run(
    out: Path,
    provenance: Path,
    evaluation: Folder,
    backbone: Folder,
    models: list[Path],
    backbones: list[Folder],
) -> None:
    record, exported = read_provenance(provenance), by_name(models, backbones)
    rows = read_csv(evaluation / "metrics.csv").query("stage != 'after'")
    rows = rows[["method", "budget", "gflops"]].drop_duplicates()
    write_csv(speeds(rows, record, backbone, exported).assign(models=record["models"]), out / SPEED)
