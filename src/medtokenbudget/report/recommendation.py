"""Which model to deploy, in words. Only validation images and timings bear on the choice."""

import math
import shlex
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pandas as pd

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import MODELS_RECORD, faults_by, run_faults
from medtokenbudget.evaluation.frontier import CHOSEN_BY, KEY, RUNTIMES, SCORES, ranked
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.provenance import find_results, read_provenance
from medtokenbudget.report.results import ORIGIN_NOTES, REMEDY, one_row, read_timing
from medtokenbudget.report.table import with_interval
from medtokenbudget.result_files import FRONTIER, LEADS, PROVENANCE, RECORD
from medtokenbudget.spreadsheets import read_csv


def recommend(folder: Path, max_ms: float = math.inf) -> Iterator[str]:
    """Lines of text. `folder` is a study's results, or a project in which one study is timed."""
    results = timed_study(folder)
    record = read_provenance(results / PROVENANCE)
    frontier = read_timing(results / FRONTIER, record)
    fitting = ranked(frontier[frontier["milliseconds"] <= max_ms])
    if fitting.empty:
        fastest = frontier.loc[frontier["milliseconds"].idxmin()]
        raise UserError(f"Nothing fits in {max_ms:g} ms. The fastest is {_named(fastest)}.")
    best = fitting.iloc[0]
    for fault in chain(
        run_faults(results, record),
        faults_by(results / RECORD, PROVENANCE, f"models/{best['model']}/"),
        faults_by(results / MODELS_RECORD, f"{best['model']}/"),
    ):
        raise UserError(f"The figures may not be those of {best['model']}: {fault}. {REMEDY}")
    speed_up = f"{best['speed_up']:.1f} times as fast as stock timm for one image"
    yield f"Recommended: {_named(best)}, {speed_up}."
    yield f"Timed on {best['hardware']}, with {best['threads']} thread(s). Yours may differ."
    limit = f" within {max_ms:g} ms" * math.isfinite(max_ms)
    yield f"\nIt has the best macro F1 on validation images{limit}: {with_ends(best, CHOSEN_BY)}."
    yield from _standing(fitting, read_csv(results / LEADS))

    fold = " of the first fold" if record["study"]["folds"] else ""
    yield f"\nOn the test images{fold}, in %, with 95% intervals:"
    yield from (f"  {MEASURES[name].heading:<9} {with_ends(best, name)}" for name in SCORES)
    yield from filter(None, [ORIGIN_NOTES.get(record["origin"])])
    if not record["has_record"]:
        yield f"An earlier release made these figures, and kept no checksum of the model. {REMEDY}"

    model = results / "models" / best["model"]
    flags = ["--int8"] * (best["runtime"] == "int8")
    flags += ["--trust-code"] * (model / "method.py").exists()
    command = shlex.join(["mtb", "export", str(model), f"{best['model']}.onnx", *flags])
    if best["runtime"] == "torch":
        trust = ", trust_code=True" * ("--trust-code" in flags)
        yield f"\nIn Python:\n  mtb.load_model({str(model)!r}, precision='fp32'{trust})"
    if (frontier["model"] == best["model"]).sum() > 1:
        yield f"\nTo export it:\n  {command}"
    else:
        yield "\nIt cannot be exported to ONNX; logs/convert says why."


def timed_study(folder: Path) -> Path:
    studies = [folder] if (folder / PROVENANCE).exists() else find_results(folder)
    timed = [study for study in studies if (study / FRONTIER).exists()]
    if not timed:
        raise UserError(f"No study in {folder} has a {FRONTIER}. {REMEDY}")
    if timed[1:]:
        raise UserError(f"Name one of these: {', '.join(map(str, timed))}.")
    return timed[0]


def _standing(fitting: pd.DataFrame, leads: pd.DataFrame) -> Iterator[str]:
    """Of the first row against the next model, and the fastest row that may be as good."""
    best = fitting.iloc[0]

    def lead(row: pd.Series) -> pd.Series:
        return one_row(leads, **best[KEY], against=row["model"], against_runtime=row["runtime"])

    others = fitting[fitting["model"] != best["model"]]
    if others.empty:
        yield "No other model fits."
    else:
        gap = lead(second := others.iloc[0])
        noise = "" if gap["low"] > 0 else " That lead is within noise."
        yield f"Over the next model, {_named(second)}, it leads by {with_interval(gap)}.{noise}"
    faster = fitting[fitting["milliseconds"] < best["milliseconds"]].sort_values("milliseconds")
    if close := [row for _, row in faster.iterrows() if not lead(row)["low"] > 0]:
        gap_text = with_interval(lead(close[0]))
        yield f"The fastest that is within noise of it is {_named(close[0])}: a lead of {gap_text}."


def _named(row: pd.Series) -> str:
    return f"{row['model']} ({RUNTIMES[row['runtime']]}, {row['milliseconds']:.3g} ms)"


def estimate(row: pd.Series, column: str) -> pd.Series:
    """`mean`, `low` and `high` of one score in a row of the frontier."""
    ends = {end: row[f"{column}_{end}"] for end in ("low", "high")}
    return pd.Series({"mean": row[column]} | ends)


def with_ends(row: pd.Series, column: str) -> str:
    return with_interval(estimate(row, column), sign="-")
