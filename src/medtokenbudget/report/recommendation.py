"""Which model to deploy. Only validation images and timings bear on the choice.

The terminal and the report both take it from here.
"""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget.data.manifest.parts import EXTERNAL
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.frontier import CHOSEN_BY, KEY, SCORES, choose
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.threshold import Threshold
from medtokenbudget.report.assessment import Assessment
from medtokenbudget.report.results import scope_line
from medtokenbudget.report.table import Column, Section, Table, number, with_interval
from medtokenbudget.result_files import DEPLOYED, FRONTIER, LEADS, RUNTIMES
from medtokenbudget.spreadsheets import read_csv

EXTERNAL_SETS = "External test sets"
_TIMED_ON = "Timed on {hardware}, with {threads} thread(s), without reading and resizing the image."


class Recommendation:
    def __init__(
        self,
        frontier: pd.DataFrame,
        files: Mapping[str, Path],
        record: dict[str, Any],
        max_ms: float = math.inf,
    ) -> None:
        """`files` has the frontier's other tables by name, and `record` is the provenance."""
        self.frontier, self.record, self.max_ms = frontier, record, max_ms
        self.measures = read_csv(files[DEPLOYED]) if DEPLOYED in files else None
        if (fitting := frontier[frontier["milliseconds"] <= max_ms]).empty:
            fastest = frontier.loc[frontier["milliseconds"].idxmin()]
            raise UserError(f"Nothing fits in {max_ms:g} ms. The fastest is {_named(fastest)}.")
        self.row, self._best, self._lead = choose(fitting, read_csv(files[LEADS]))
        self.model, self.runtime = self.row[KEY]
        self.timed_on = _TIMED_ON.format_map(self.row)
        self.tested = self._assessment(self.row)
        self.external = {name: self._assessment(self.row, name) for name in record["external"]}

    def headline(self) -> str:
        return f"Recommended: {_named(self.row)}"

    def speed(self) -> str:
        return f"{self.row['speed_up']:.1f} times as fast as the stock backbone for one image"

    def reason(self) -> str:
        limit = f" within {self.max_ms:g} ms" if math.isfinite(self.max_ms) else ""
        score = with_ends(self.row, CHOSEN_BY)
        if self._lead is None:
            return (
                f"It has the best macro F1 on validation images{limit}: {score}. No clearly faster "
                "model is within noise of it."
            )
        return (
            f"It is the fastest model within noise of the best on validation images{limit}. Its "
            f"macro F1 there is {score}. The best, {_named(self._best)}, leads it by "
            f"{with_interval(self._lead)}, so those images cannot tell the two apart."
        )

    def rows(self) -> pd.DataFrame:
        """By time. Each model is in its fastest runtime, but for the best and the chosen."""
        fastest = self.frontier.groupby("model")["milliseconds"].idxmin()
        rows = self.frontier.loc[fastest].set_index("model", drop=False)
        for row in (self._best, self.row):
            rows.loc[row["model"]] = row
        return rows.reset_index(drop=True).sort_values("milliseconds")

    def table(self) -> Table:
        def at_threshold(measure: str, row: pd.Series) -> str:
            found = self._assessment(row)
            return found.cell(f"flagged_{measure}", found.event) if found else ""

        columns: list[Column] = [
            ("Model", lambda row: row["model"]),
            ("ms", lambda row: number(row["milliseconds"])),
            ("Test macro F1", partial(with_ends, column="macro_f1")),
        ]
        if self.tested and self.tested.threshold:
            for measure in ("sensitivity", "specificity"):
                columns.append((f"{self.tested.event} {measure}", partial(at_threshold, measure)))
        else:
            columns.append(("Test AUROC", partial(with_ends, column="auroc")))
        columns.append(("Validation macro F1", partial(with_ends, column=CHOSEN_BY)))
        columns.append(("Runtime", lambda row: RUNTIMES[row["runtime"]]))
        caption = "Each model's time for one image, and its scores in %, with 95% intervals."
        table = Table.of(caption, columns, [[(row,) for _, row in self.rows().iterrows()]])
        return table.of_source(f"{self.scope()} {self.timed_on} From {FRONTIER}.")

    def scope(self, test_set: str = "strict", split: str | None = None) -> str:
        which = "seed and fold" if self.record["study"]["folds"] else "seed"
        study = self.record["study"] | {"folds": None}
        line = scope_line(self.record | {"study": study}, test_set, split, backbone=False)
        return f"{line} The first {which}."

    def sections(self) -> Iterator[Section]:
        """Of the recommended model."""
        if self.tested:
            yield from self.tested.sections(DEPLOYED)
        texts, tables = ["These images chose nothing. Classes have the study's names."], []
        for name, found in self.external.items():
            if found:
                texts.append(f"On {name.removeprefix(EXTERNAL)}: {found.misses()}")
                tables += [found.overall(), *found.at_threshold(), found.by_class()]
                tables += [*found.subgroups(), found.calibration()]
        if tables:
            yield Section(EXTERNAL_SETS, " ".join(texts), tables, DEPLOYED)

    def lines(self) -> Iterator[str]:
        """For the terminal."""
        yield f"{self.headline()}, {self.speed()}.\n{self.timed_on}"
        yield f"\n{self.reason()}"
        fold = " of the first fold" if self.record["study"]["folds"] else ""
        yield f"\nOn the test images{fold}, in %, with 95% intervals:"
        yield from (f"  {MEASURES[name].heading:<9} {with_ends(self.row, name)}" for name in SCORES)
        if self.tested:
            yield from self.tested.lines()

    def _assessment(self, row: pd.Series, test_set: str = "test") -> Assessment | None:
        """Results before format 5 have none."""
        if (table := self.measures) is None:
            return None
        chosen = (table[[*KEY, "test_set"]] == [*row[KEY], test_set]).all(axis=1)
        threshold = None
        if point := self.record["study"]["operating_point"]:
            threshold = Threshold(**point, promised=row["promised"], probability=row["threshold"])
        scope = self.scope("strict" if test_set == "test" else test_set)
        return Assessment(table[chosen], threshold, f"{row['model']}. {scope}")


def _named(row: pd.Series) -> str:
    return f"{row['model']} ({RUNTIMES[row['runtime']]}, {row['milliseconds']:.3g} ms)"


def estimate(row: pd.Series, column: str) -> pd.Series:
    """`mean`, `low` and `high` of one score in a row of the frontier."""
    ends = {end: row[f"{column}_{end}"] for end in ("low", "high")}
    return pd.Series({"mean": row[column]} | ends)


def with_ends(row: pd.Series, column: str) -> str:
    return with_interval(estimate(row, column), sign="-")
