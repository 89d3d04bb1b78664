"""Score every run, and summarise over seeds."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget.data.parts import EXTERNAL
from medtokenbudget.data.targets import lesion_file
from medtokenbudget.evaluation import statistics
from medtokenbudget.evaluation.claims import BUDGET, SMALL_BUDGET, SUBJECT, judge_claims
from medtokenbudget.evaluation.predictions import find_runs
from medtokenbudget.evaluation.study import Evaluation, priors_table
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.methods.spec import Spec
from medtokenbudget.spreadsheets import read_csv, write_csv

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    predictions: list[Path]
    manifest: Path
    masks: Path | None
    shape: Path
    tuning: list[Path] | None  # of each fold
    methods: dict[str, Spec]
    candidates: list[dict[str, float]]
    budget: float
    claim_budget: float = BUDGET
    explored_groups: int | None = None


def run(out: Path, study: Study) -> None:
    """Every file carries the data's origin."""
    origin = json.loads((study.manifest / "summary.json").read_bytes())["origin"]
    tables = score(study)
    for name, table in tables.items():
        write_csv(table.assign(origin=origin), out / name)
    write_statistics(out, out, study.budget, study.claim_budget, origin)
    flagged = tables["training.csv"].query("protocol == 'strict' and still_improving == True")
    if names := ", ".join(flagged["method"].unique()):
        log.warning(
            "Warning: runs of these were still improving when they ended, so no verdict rests on "
            "them: %s. Raise the study's min_steps, or a fine-tuned model's steps.",
            names,
        )


def score(study: Study, covers_seeds: bool = True) -> dict[str, pd.DataFrame]:
    """The tables that need predictions, by file name."""
    runs = sorted(find_runs(study.predictions), key=lambda run: run.protocol.startswith(EXTERNAL))
    truths = {name: _truth(study, name) for name in dict.fromkeys(run.protocol for run in runs)}
    for truth in truths.values():
        truth.bootstrap.covers_seeds = covers_seeds
    judged = {BUDGET, SMALL_BUDGET, study.claim_budget}
    evaluation = Evaluation(truths, study.budget, judged, study.explored_groups)
    for run in runs:
        evaluation.add(run, study.methods[run.name])
    priors = [priors_table(study.candidates, None, evaluation.specs)]
    if study.tuning:
        trials = (json.loads((f / "trials.json").read_bytes())["trials"] for f in study.tuning)
        traces = (np.load(folder / "owners.npy") for folder in study.tuning)
        priors = [priors_table(*own, evaluation.specs) for own in zip(trials, traces, strict=True)]
    by_fold = (table.assign(fold=fold) for fold, table in enumerate(priors, 1))
    return evaluation.tables() | {"merging_priors.csv": pd.concat(by_fold)}


def _truth(study: Study, protocol: str) -> Truth:
    summary = json.loads((study.manifest / "summary.json").read_bytes())
    external = protocol.startswith(EXTERNAL)
    known = summary["external"][protocol] if external else summary
    lesion = np.zeros((known["images"], json.loads(study.shape.read_bytes())["side"] ** 2), bool)
    if study.masks and not external:
        lesion = np.load(lesion_file(study.masks, protocol))[0]
    return Truth.read(study.manifest, protocol, lesion, known["classes"])


def write_statistics(
    out: Path, saved: Path, budget: float, claim_budget: float, origin: str
) -> None:
    """From the metrics as `saved`, so that anyone gets the same from the committed files."""
    metrics, inside = (read_csv(saved / name) for name in ("metrics.csv", "merging.csv"))
    summary = statistics.summarise(metrics)
    contrasts = [read_csv(saved / name) for name in ("contrasts.csv", "merging_differences.csv")]
    masks_shown = read_csv(saved / "counts.csv")["train_masked"].any()
    claims = judge_claims(pd.concat(contrasts), origin == "synthetic", masks_shown, claim_budget)
    differences = statistics.paired_differences(metrics, SUBJECT)
    for name, table in {"summary": summary, "differences": differences, "claims": claims}.items():
        write_csv(table.assign(origin=origin), out / f"{name}.csv")

    headline = {
        protocol: _by_method(rows, [*statistics.COMPARED, "auroc"])
        for protocol, rows in summary[summary["budget"] == budget].groupby("protocol")
    }
    if len(inside := inside[inside["protocol"] == "strict"]):
        shown = ["budget", "accuracy", "macro_f1", "gflops", "spread"]
        headline["merging"] = _by_method(statistics.at_headline(inside, budget), shown)
    (out / "metrics.json").write_text(json.dumps({"origin": origin, **headline}, indent=1) + "\n")


def _by_method(rows: pd.DataFrame, measures: list[str]) -> dict[str, dict[str, float]]:
    means = rows.groupby("method", sort=False)[measures].mean()
    return {method: row.dropna().round(3).to_dict() for method, row in means.iterrows()}
