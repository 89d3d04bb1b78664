"""Compute measures, intervals and verdicts."""

import json
from pathlib import Path

from medtokenbudget.evaluation.scoring import (
    Study,
    warn_of_short_runs,
    write_scores,
    write_statistics,
)


def run(out: Path, study: Study) -> None:
    origin = json.loads((study.manifest / "summary.json").read_bytes())["origin"]
    tables = write_scores(out, study, origin)
    write_statistics(out, tables, study.budget, study.claim_budget, origin)
    warn_of_short_runs(tables["training.csv"])
