"""The report's opening: the papers' claims, and what the study says of each."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from medtokenbudget.evaluation.claims import CLAIMS, LEVEL, NOT_JUDGED, WORTHWHILE
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.report.results import source_line
from medtokenbudget.report.table import MINUS, with_interval

RULE = (
    "Claims are judged under the strict protocol, with Holm's correction over those of each paper "
    "that can be judged. A claim is supported if all its differences are above "
    f"zero at the {LEVEL:.0%} level, and not supported if a 95% interval ends below "
    f"{WORTHWHILE:g} point; otherwise it is inconclusive. The rule was fixed before any result. "
    "A verdict holds for the data and backbone named, which may not be the paper's. "
    "Brackets hold 95% intervals from a bootstrap over lesions, or over images where there are no "
    "lesion ids. ToMe means merging after the backbone when set against LATS, as in that paper, "
    "and merging inside it otherwise."
)


@dataclass(frozen=True)
class Verdict:
    claim: str
    verdict: str
    basis: str
    differences: list[str]


def verdicts(claims: pd.DataFrame, provenance: dict[str, Any]) -> list[Verdict]:
    found = []
    for name, rows in claims.groupby("claim", sort=False):
        first, measured = rows.iloc[0], rows.dropna(subset="mean")
        basis = (
            f"No verdict, because {first['reason']}."
            if first["verdict"] == NOT_JUDGED
            else f"Holm-adjusted p = {first['holm_p']:.3f}."
        )
        if len(measured):
            basis += f" {MEASURES[first['measure']].heading} at a budget of {first['budget']:g},"
            basis += f" in points. {source_line(provenance, first['protocol'])}"
        differences = [
            f" {MINUS} ".join(provenance["methods"][row[m]].label for m in ("method", "against"))
            + f": {with_interval(row)}"
            for _, row in measured.iterrows()
        ]
        found.append(Verdict(CLAIMS[name].text, first["verdict"], basis, differences))
    return found
