"""Everything that the reproduction report says, from a study's saved results."""

from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget.evaluation.claims import CLAIMS, LEVEL, NOT_JUDGED, WORTHWHILE
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.provenance import PUBLISHED
from medtokenbudget.report.results import load_results, source_line
from medtokenbudget.report.table import MINUS, Section, with_interval
from medtokenbudget.report.tables import controls, published, savings
from medtokenbudget.spreadsheets import read_csv


class Report:
    rule = (
        "Claims are judged under the strict protocol, with Holm's correction over those of each "
        "paper that can be judged. A claim is supported if all its differences are above "
        f"zero at the {LEVEL:.0%} level, and not supported if a 95% interval ends below "
        f"{WORTHWHILE:g} point; otherwise it is inconclusive. The rule was fixed before any "
        "result. A verdict holds for the data and backbone named, which may not be the paper's. "
        "Brackets hold 95% intervals from a bootstrap over lesions, or over images where there are "
        "no lesion ids. ToMe means merging after the backbone when set against LATS, as in that "
        "paper, and merging inside it otherwise."
    )

    def __init__(self, paths: list[Path]) -> None:
        self._files, self.protocols = {path.name: path for path in paths}, load_results(paths)
        self.provenance = self.protocols[0].provenance
        self.routed = [results for results in self.protocols if results.after()]
        self.within = next((results for results in self.protocols if results.unreduced), None)
        self.claims = read_csv(self._files["claims.csv"])
        by_claim = self.claims.groupby("claim", sort=False)
        self.verdicts = [self._verdict(rows) for _, rows in by_claim]

    def sections(self) -> list[Section]:
        sections = published.against_published(self.routed, read_csv(self._files[PUBLISHED.name]))
        sections += controls.control_sections(self.protocols)
        return sections + (savings.saving_sections(self.within) if self.within else [])

    def pair(self, row: pd.Series) -> str:
        labels = (self.provenance["methods"][row[side]].label for side in ("method", "against"))
        return f" {MINUS} ".join(labels)

    def _verdict(self, rows: pd.DataFrame) -> dict[str, Any]:
        first, measured = rows.iloc[0], rows.dropna(subset="mean")
        basis = f"Holm-adjusted p = {first['holm_p']:.3f}."
        if first["verdict"] == NOT_JUDGED:
            basis = f"No verdict, because {first['reason']}."
        if len(measured):
            basis += f" {MEASURES[first['measure']].heading} at a budget of {first['budget']:g},"
            basis += f" in points. {source_line(self.provenance, first['protocol'])}"
        gaps = [f"{self.pair(row)}: {with_interval(row)}" for _, row in measured.iterrows()]
        claim = CLAIMS[first["claim"]].text
        return {"claim": claim, "verdict": first["verdict"], "basis": basis, "differences": gaps}
