"""Everything that the reproduction report says, from a study's saved results."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget.data.reading.omissions import describe
from medtokenbudget.evaluation.claims import CLAIMS, LEVEL, MARGIN, NOT_JUDGED, WORTHWHILE
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.provenance import PUBLISHED
from medtokenbudget.report.recommendation import Recommendation
from medtokenbudget.report.results import load_results, usable_timing
from medtokenbudget.report.table import MINUS, Section, with_interval
from medtokenbudget.report.tables import clinical, controls, fairness, published, savings
from medtokenbudget.result_files import FRONTIER
from medtokenbudget.spreadsheets import read_csv

_RULE = (
    "Claims are judged under the strict protocol, with Holm's correction over those of each "
    "paper, and over ours, that can be judged. A claim is supported if all its differences are "
    f"above zero at the {LEVEL:.0%} level. Failing that, the methods are equivalent if all its "
    f"intervals lie within ±{MARGIN:g} points. Otherwise it is not supported if an interval's "
    f"upper end is below {WORTHWHILE:g} point, and else inconclusive. A verdict holds for the "
    "data and backbone named, which may not be the paper's. Brackets hold 95% intervals from a "
    "bootstrap over lesions or patients, or over images where there are no ids{}."
)
_BESIDE = {"accuracy": "accuracy", "auroc": "AUROC"}


class Report:
    def __init__(self, paths: list[Path]) -> None:
        self._files, loaded = {path.name: path for path in paths}, load_results(paths)
        self.protocols = [results for results in loaded if not results.external]
        self.external = [results for results in loaded if results.external]
        self.under = {results.protocol: results for results in loaded}
        self.main = max(self.protocols, key=lambda results: results.protocol)  # strict, if it ran
        self.provenance = self.main.provenance
        self.routed = [results for results in self.protocols if results.after()]
        self.within = self.main if self.main.unreduced or self.main.candidates else None
        self.frontier = usable_timing(self._files.get(FRONTIER), self.provenance)
        self.recommendation = None
        if self.frontier is not None:
            self.recommendation = Recommendation(self.frontier, self._files, self.provenance)
        self.claims = read_csv(self._files["claims.csv"])
        by_claim = self.claims.groupby("claim", sort=False)
        self.verdicts = [self._verdict(rows) for _, rows in by_claim]
        self.untested = [found["claim"] for found in self.verdicts if not found["differences"]]
        self.verdicts = [found for found in self.verdicts if found["differences"]]

        seeded = self.main.contrasts["seeds"].notna().all()
        self.rule = _RULE.format(", widened by the variation between seeds" if seeded else "")
        self.warnings = [*filter(None, [self.main.caveats]), *self.provenance["warnings"]]
        for results in self.external:
            if left_out := describe(results.left_out):
                self.warnings.append(f"{results.scope} {left_out}")
        self.cautions = []  # of the comparison between methods, and not of one trained model
        if names := "; ".join(fairness.unfinished(self.main)):
            self.cautions.append(f"Runs of these were still improving when they ended: {names}.")
        if len(self.main.seeds) == 1:
            self.cautions.append("With one seed, intervals leave out the randomness of training.")
        if seeded and len(self.main.seeds) == 2 and not self.provenance["study"]["folds"]:
            self.cautions.append("With two seeds, intervals are very wide. Use five, or folds.")

    def sections(self) -> list[Section]:
        return [
            *(savings.saving_sections(self.within) if self.within else []),
            *controls.control_sections(self.protocols),
            *published.against_published(self.routed, read_csv(self._files[PUBLISHED.name])),
            *clinical.clinical_sections(self.main, self.external),
            *fairness.fairness_sections(self.main),
        ]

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
            results = self.under[first["protocol"]]
            basis += f" in points. {results.scope}"
            if (spec := results.specs[first["method"]]).masks and not spec.after:
                basis += " One scorer serves all seeds, so the interval leaves out its randomness."
        gaps = [self._difference(row) for _, row in measured.iterrows()]
        claim = CLAIMS[first["claim"]].text
        return {"claim": claim, "verdict": first["verdict"], "basis": basis, "differences": gaps}

    def _difference(self, row: pd.Series) -> str:
        """One in macro F1 comes with those in other measures, and with a class that carries it."""
        text = f"{self.pair(row)}: {with_interval(row)}"
        if row["measure"] == "macro_f1":
            text += " in macro F1"
            results = self.under[row["protocol"]]
            contrast = partial(results.contrast, row["method"], row["against"], row["budget"])
            for measure, name in _BESIDE.items():
                if pd.notna((gap := contrast(measure))["mean"]):
                    text += f"; {with_interval(gap)} in {name}"
            if pd.notna(carrier := contrast("macro_f1")["carried_by"]):
                text += f". Without the class {carrier}, less than half of it is left."
        return text
