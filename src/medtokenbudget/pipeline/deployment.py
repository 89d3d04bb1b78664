"""A study's recommendation, if its figures are those of the files at hand."""

import math
import os
import tempfile
from itertools import chain
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import MODELS_RECORD, faults_by, run_faults
from medtokenbudget.evaluation.provenance import find_results, read_provenance, timings_in
from medtokenbudget.pipeline import store
from medtokenbudget.report.recommendation import Recommendation
from medtokenbudget.report.results import REMEDY, read_timing
from medtokenbudget.result_files import FRONTIER, PROVENANCE, RECORD


def checked_recommendation(folder: Path, max_ms: float = math.inf) -> tuple[Recommendation, Path]:
    """With its results. `folder` is those, or a project in which one study is timed."""
    results = _timed_study(folder)
    record = read_provenance(results / PROVENANCE)
    files = {file.name: file for file in timings_in(results)}
    found = Recommendation(read_timing(results / FRONTIER, record), files, record, max_ms)
    for fault in chain(
        run_faults(results, record),
        faults_by(results / RECORD, PROVENANCE, f"models/{found.model}/"),
        faults_by(results / MODELS_RECORD, f"{found.model}/"),
    ):
        raise UserError(f"The figures may not be those of {found.model}: {fault}. {REMEDY}")
    if changed := ", ".join(_changed_data(results.resolve().parent.parent, record)):
        raise UserError(f"{changed} changed after {results} was made. {REMEDY}")
    return found, results


def _timed_study(folder: Path) -> Path:
    studies = [folder] if (folder / PROVENANCE).exists() else find_results(folder)
    timed = [study for study in studies if (study / FRONTIER).exists()]
    if not timed:
        raise UserError(f"No study in {folder} has a {FRONTIER}. {REMEDY}")
    if timed[1:]:
        raise UserError(f"Name one of these: {', '.join(map(str, timed))}.")
    return timed[0]


def _changed_data(project: Path, record: dict[str, Any]) -> list[str]:
    """The study's own images, labels and masks that are at hand, but not as the run read them."""
    sources = record["study"]["sources"] or {}
    given = [sources.get(key) or [] for key in ("images", "labels", "masks")]
    names = [name for entry in given for name in (entry if isinstance(entry, list) else [entry])]
    paths = {name: project / Path(name).expanduser() for name in names if name in record["inputs"]}
    with tempfile.TemporaryDirectory() as scratch:
        # A store in its usual place remembers checksums, so that no image is read again.
        known = project / ".store"
        store.open_store(known if os.access(known, os.W_OK) else Path(scratch))
        found = {name: store.content(path) for name, path in paths.items() if path.exists()}
    return [name for name in found if found[name] != record["inputs"][name]]
