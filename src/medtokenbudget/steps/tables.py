"""Write tables, plots and prose from the saved results."""

import logging
import shlex
import tempfile
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import PAPER_RECORD, blaming_damage, faults, vouch
from medtokenbudget.evaluation.provenance import find_results, read_provenance
from medtokenbudget.pipeline.fingerprints import fingerprint
from medtokenbudget.pipeline.publishing import files_in, mirror
from medtokenbudget.report.documents import write_plots, write_tables
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import files_of
from medtokenbudget.report.typesetting import compile_paper
from medtokenbudget.report.writing import write_headlines, write_prose
from medtokenbudget.result_files import PROVENANCE

log = logging.getLogger(__name__)


def run(paper: list[str], typeset: bool = False) -> None:
    """`paper` names its studies. A finding that fails is marked, and stops the build at its end."""
    if not (folders := find_results(Path())):
        raise UserError("No study has results yet. Run `snakemake all` first.")
    if lacking := [name for name in paper if Path("results", name) not in folders]:
        raise UserError(f"The paper's study {lacking[0]} has no results. Run it first.")
    for folder in folders:
        redraw(folder)
    if paper:
        write_headlines(paper)
    problems = write_prose(paper)
    if typeset:
        vouch(PAPER_RECORD, [pdf := compile_paper()])
        print(f"Wrote {pdf}.")
    if problems:
        raise UserError("\n  ".join(["The results no longer bear these out:", *problems]))


def redraw(folder: Path) -> None:
    record = read_provenance(folder / PROVENANCE)
    if changed := ", ".join(_changed_steps(record)):
        log.warning("Note: code has changed since %s was made: %s.", folder, changed)
    for fault in faults(folder, record["results"]):
        log.warning("Warning: %s.", fault)
    with blaming_damage(folder):
        report, generated = Report(files_of(folder)), Path("paper/generated", folder.name)
        for kind, write in {"latex": write_tables, "figures": write_plots}.items():
            with tempfile.TemporaryDirectory() as scratch:
                write(Path(scratch), report)
                mirror(files_in(Path(scratch)), generated / f".{kind}.json")
    print(f"Wrote the tables and plots of {folder}.")


def _changed_steps(record: dict[str, Any]) -> list[str]:
    changed = set()
    for names, source in record["code"].items():
        step = names.partition(" ")[0]
        try:
            same = fingerprint(*shlex.split(names))["source"] == source
        except (UserError, ValueError):  # the source is gone, or its name was not quoted
            same = False
        if not same:
            changed.add(step.rpartition(".")[2])
    return sorted(changed)
