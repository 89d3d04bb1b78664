"""Everything that the reproduction report says, from a study's saved results."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from medtokenbudget.evaluation.provenance import PUBLISHED
from medtokenbudget.report.results import load_results
from medtokenbudget.report.table import Section
from medtokenbudget.report.tables.controls import control_sections
from medtokenbudget.report.tables.published import against_published
from medtokenbudget.report.tables.savings import saving_sections
from medtokenbudget.report.verdicts import verdicts
from medtokenbudget.spreadsheets import read_csv


class Report:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._files = {path.name: path for path in paths}
        self.protocols = load_results(self._files.values())
        self.provenance = self.protocols[0].provenance
        self.routed = [results for results in self.protocols if results.after()]
        self.within = next((r for r in self.protocols if r.borrowing or r.refitted), None)
        self.claims = read_csv(self._files["claims.csv"])
        self.verdicts = verdicts(self.claims, self.provenance)

    @cached_property
    def sections(self) -> list[Section]:
        sections = against_published(self.protocols, read_csv(self._files[PUBLISHED]))
        sections += control_sections(self.protocols)
        return sections + (saving_sections(self.within) if self.within else [])
