"""A study's result files, from its stored predictions."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget.data.manifest.parts import EXTERNAL
from medtokenbudget.data.manifest.targets import lesion_file
from medtokenbudget.evaluation import statistics
from medtokenbudget.evaluation.claims import BUDGET, SMALL_BUDGET, SUBJECT, judge_claims
from medtokenbudget.evaluation.predictions import find_runs
from medtokenbudget.evaluation.probabilities import write_probabilities
from medtokenbudget.evaluation.study import Evaluation, priors_table
from medtokenbudget.evaluation.tables import write_tables
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.folders import Folder
from medtokenbudget.methods.spec import Spec
from medtokenbudget.result_files import PROBABILITIES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    predictions: list[Folder]
    manifest: Path
    masks: Folder | None
    shape: Path
    tuning: list[Folder] | None  # of each fold
    methods: dict[str, Spec]
    candidates: list[dict[str, float]]
    budget: float
    claim_budget: float = BUDGET
    explored_groups: int | None = None


def write_scores(out: Path, study: Study, origin: str) -> dict[str, pd.DataFrame]:
    """The files that need predictions. Returns the tables as they read back, by file name."""
    runs = sorted(find_runs(study.predictions), key=lambda run: run.protocol.startswith(EXTERNAL))
    truths = {name: _truth(study, name) for name in dict.fromkeys(run.protocol for run in runs)}
    judged = {BUDGET, SMALL_BUDGET, study.claim_budget}
    evaluation = Evaluation(truths, study.budget, judged, study.explored_groups)
    for run in runs:
        evaluation.add(run, study.methods[run.name])
    write_probabilities(out / PROBABILITIES, evaluation.tested)
    tables = evaluation.tables() | {"merging_priors.csv": _priors(study, evaluation.specs)}
    return write_tables(out, tables, origin)


def write_statistics(
    out: Path, saved: Mapping[str, pd.DataFrame], budget: float, claim_budget: float, origin: str
) -> dict[str, pd.DataFrame]:
    """From the tables as `saved`, so that anyone gets the same from the committed files."""
    metrics, contrasts = saved["metrics.csv"], saved["contrasts.csv"]
    after, inside = metrics[metrics["stage"] == "after"], metrics[metrics["stage"] != "after"]
    summary = statistics.summarise(metrics)
    masks_shown = saved["counts.csv"]["train_masked"].any()
    tables = {
        "summary.csv": summary,
        "differences.csv": statistics.paired_differences(after, SUBJECT),
        "claims.csv": judge_claims(contrasts, origin == "synthetic", masks_shown, claim_budget),
    }

    routed = summary[summary["method"].isin(after["method"]) & (summary["budget"] == budget)]
    headline = {
        protocol: _by_method(rows, [*statistics.COMPARED, "auroc"])
        for protocol, rows in routed.groupby("protocol")
    }
    if len(inside := inside[inside["protocol"] == "strict"]):
        shown = ["budget", "accuracy", "macro_f1", "gflops", "spread"]
        headline["merging"] = _by_method(statistics.at_headline(inside, budget), shown)
    (out / "metrics.json").write_text(json.dumps({"origin": origin, **headline}, indent=1) + "\n")
    return write_tables(out, tables, origin)


def _truth(study: Study, protocol: str) -> Truth:
    summary = json.loads((study.manifest / "summary.json").read_bytes())
    external = protocol.startswith(EXTERNAL)
    known = summary["external"][protocol] if external else summary
    lesion = np.zeros((known["images"], json.loads(study.shape.read_bytes())["side"] ** 2), bool)
    if study.masks and not external:
        lesion = np.load(lesion_file(study.masks, protocol))[0]
    return Truth.read(study.manifest, protocol, lesion, known["classes"])


def _priors(study: Study, specs: Mapping[str, Spec]) -> pd.DataFrame:
    if not study.tuning:
        return priors_table(study.candidates, None, specs).assign(fold=1)
    tables = []
    for fold, folder in enumerate(study.tuning, 1):
        trials = json.loads((folder / "trials.json").read_bytes())["trials"]
        tables.append(priors_table(trials, np.load(folder / "owners.npy"), specs).assign(fold=fold))
    return pd.concat(tables)


def _by_method(rows: pd.DataFrame, measures: list[str]) -> dict[str, dict[str, float]]:
    means = rows.groupby("method", sort=False)[measures].mean()
    return {method: row.dropna().round(3).to_dict() for method, row in means.iterrows()}


def warn_of_short_runs(training: pd.DataFrame) -> None:
    flagged = training.query("protocol == 'strict' and still_improving == True")
    if names := ", ".join(flagged["method"].unique()):
        log.warning(
            "Warning: runs of these were still improving when they ended, so no verdict rests on "
            "them: %s. Raise the study's min_steps, or a fine-tuned model's steps.",
            names,
        )
