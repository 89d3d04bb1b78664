"""Everything that the reproduction report says, from a study's saved results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget.evaluation.provenance import CLAIMS_FILE, PROVENANCE, PUBLISHED, read_provenance
from medtokenbudget.report.controls import control_sections
from medtokenbudget.report.document import MEASURES, MINUS, Grid, Section, figure, with_interval
from medtokenbudget.report.early import early_section
from medtokenbudget.report.merging_results import MergingResults, load_merging_results
from medtokenbudget.report.published import against_published
from medtokenbudget.report.results import Results, load_results
from medtokenbudget.report.verdicts import Verdict, verdicts
from medtokenbudget.spreadsheets import read_csv


@dataclass(frozen=True)
class Report:
    provenance: dict[str, Any]
    protocols: list[Results]
    inside: MergingResults | None
    claims: pd.DataFrame
    verdicts: list[Verdict]
    sections: list[Section]


def load_report(files: dict[str, Path]) -> Report:
    provenance = read_provenance(files[PROVENANCE])
    protocols, inside = load_results(files), load_merging_results(files)
    sections = against_published(protocols, read_csv(files[PUBLISHED]))
    sections += control_sections(protocols)
    sections += [_inside_the_backbone(inside)] if inside and inside.methods else []
    sections += [early_section(inside)] if inside and inside.refitted else []
    claims = read_csv(files[CLAIMS_FILE])
    return Report(provenance, protocols, inside, claims, verdicts(claims, provenance), sections)


def _inside_the_backbone(results: MergingResults) -> Section:
    def row(method: str, keep: float) -> list[str]:
        found = results.mean(method, keep)
        gaps = (results.difference(method, "vanilla", keep, m) for m in ("accuracy", "macro_f1"))
        cells = [figure(found["gflops"], 2), figure(found["spread"], 3), figure(found["accuracy"])]
        return [results.label(method), f"{keep:g}", *cells, *map(with_interval, gaps)]

    gaps = (f"{MEASURES[m]} {MINUS} unreduced" for m in ("accuracy", "macro_f1"))
    header = ["Method", "Keep", "GFLOPs", "Spread", "Accuracy", *gaps]
    groups = [[row(method, keep) for method in results.methods] for keep in results.keeps]
    caption = "The cost of cutting tokens, in points, with 95% intervals."
    text = (
        "Routing after the backbone saves none of the backbone's work. These methods do, and "
        "share one linear classifier that was fitted on the unreduced model."
    )
    grid = Grid(caption, results.source, header, [[row("vanilla", 1.0)], *groups], text_columns=2)
    return Section("Inside the backbone", text, [grid])
