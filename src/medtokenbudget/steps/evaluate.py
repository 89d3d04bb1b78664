"""Compute measures, intervals and verdicts."""

import json
import logging
from pathlib import Path

from medtokenbudget.evaluation.scoring import Study, write_scores, write_statistics

log = logging.getLogger(__name__)


def run(out: Path, study: Study) -> None:
    origin = json.loads((study.manifest / "summary.json").read_bytes())["origin"]
    tables = write_scores(out, study, origin)
    write_statistics(out, tables, study.budget, study.claim_budget, origin)
    flagged = tables["training.csv"].query("protocol == 'strict' and still_improving == True")
    if names := ", ".join(flagged["method"].unique()):
        log.warning(
            "Warning: runs of these were still improving when they ended, so no verdict rests on "
            "them: %s. Raise the study's min_steps, or a fine-tuned model's steps.",
            names,
        )
