"""One model on one test set, in words and tables. A study's page and `mtb evaluate` share them."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from medtokenbudget.evaluation.assessment import AT_THRESHOLD
from medtokenbudget.evaluation.clinical import BY_CLASS
from medtokenbudget.evaluation.frontier import SCORES
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.subgroups import CALLED, PREDICTED
from medtokenbudget.evaluation.threshold import Threshold
from medtokenbudget.report.results import one_row
from medtokenbudget.report.table import (
    UNDEFINED,
    Column,
    Groups,
    Section,
    Table,
    count,
    number,
    with_interval,
)

SUBGROUPS, CALIBRATION = "Subgroups", "Calibration"
_OURS = {"size": "Lesion", "distance": "Lesion", "seen": "Lesion seen in training"}
_SUBGROUPS = (
    "Numbers are cut into thirds. A subgroup's macro F1 is over the classes that it has. Small "
    "subgroups have wide intervals, and of many, some will differ by chance."
)
_MOST_NAMED = 3  # classes, of those that are missed most


class Assessment:
    def __init__(self, table: pd.DataFrame, threshold: Threshold | None, source: str) -> None:
        """`table` is an `Assessor`'s, and `source` says which images it is of."""
        self.table = table.fillna(dict.fromkeys(["by", "level", "class"], ""))
        self.threshold, self.source = threshold, source
        self.images = int(self.get("accuracy")["images"])
        self.event = one_row(self.table, by="", measure="observed")["class"]  # if one is flagged
        classes = self.table.query("by == '' and measure == 'sensitivity' and positives > 0")
        self.sizes: dict[str, int] = classes.set_index("class")["positives"].astype(int).to_dict()

    def get(self, measure: str, name: str = "", by: str = "", level: str = "") -> pd.Series:
        return one_row(self.table, measure=measure, by=by, level=level, **{"class": name})

    def cell(self, measure: str, name: str = "", by: str = "", level: str = "") -> str:
        return with_interval(self.get(measure, name, by, level), sign="-")

    def facts(self) -> list[tuple[str, str]]:
        """A few figures, each with what it is."""
        score = [(number(self.get("macro_f1")["mean"]), f"macro F1 {self._ends('macro_f1')}")]
        right = sum(map(self._right, self.sizes))
        first = _of(right, self.images), f"right; accuracy {self.cell('accuracy')}"
        if not self.threshold:
            return [first, *score]
        found, alarms = self._flags()
        sensitivity, specificity = (self.cell(f"flagged_{m}", self.event) for m in AT_THRESHOLD[:2])
        if self.event in self.sizes:
            first = found, f"{self.event} flagged; sensitivity {sensitivity}"
        return [first, (alarms, f"others flagged; specificity {specificity}"), *score]

    def promise(self) -> str:
        if not (threshold := self.threshold):
            return ""
        if self.event == threshold.positive:
            return threshold.describe()
        return (
            f"{threshold.describe()} That is for {threshold.positive} alone, and does not hold for "
            f"{self.event}, which these labels join."
        )

    def misses(self) -> str:
        wrong = {name: size - self._right(name) for name, size in self.sizes.items()}
        worst = sorted(filter(wrong.get, wrong), key=lambda name: -wrong[name] / self.sizes[name])
        if not worst:
            return f"Its most probable class is right for all {count(self.images)} images."
        named = (f"{name} ({_of(wrong[name], self.sizes[name])})" for name in worst[:_MOST_NAMED])
        return (
            f"Its most probable class is wrong for {_of(sum(wrong.values()), self.images)} images. "
            f"It is most often wrong for {', '.join(named)}."
        )

    def by_class(self) -> Table:
        def taken_for(name: str) -> str:
            called = self._called(name).drop(name, errors="ignore")
            return f"{called.idxmax()} ({count(int(called.max()))})" if len(called) else UNDEFINED

        columns: list[Column] = [
            ("Class", str),
            ("Found", lambda n: _of(self._right(n), self.sizes[n])),
        ]
        columns.append(("Taken for", taken_for))
        columns += [(heading, partial(self.cell, measure)) for measure, heading in BY_CLASS.items()]
        caption = (
            "Each class against the rest, by the most probable class. In %, with 95% intervals."
        )
        return self._table(caption, columns, [zip(self.sizes)])

    def at_threshold(self) -> list[Table]:
        if not self.threshold:
            return []
        columns = [(BY_CLASS[m], partial(self.cell, f"flagged_{m}")) for m in AT_THRESHOLD]
        caption = (
            "At the threshold, in %, with 95% intervals. PPV and NPV hold only where the class is "
            "as common as it is here."
        )
        return [self._table(caption, [("Flagged", str), *columns], [[(self.event,)]])]

    def overall(self) -> Table:
        columns = [(MEASURES[name].heading, partial(self.cell, name)) for name in SCORES]
        caption = "In %, with 95% intervals."
        return self._table(caption, [("Images", lambda: count(self.images)), *columns], [[()]], 0)

    def subgroups(self) -> list[Table]:
        rows = self.table.query("measure == 'accuracy' and by != ''")
        groups = [own[["by", "level"]].to_numpy() for _, own in rows.groupby("by", sort=False)]
        columns: list[Column] = [("Subgroup", lambda by, level: f"{_OURS.get(by, by)}: {level}")]
        columns.append(("Images", partial(self._images, "accuracy", "")))
        if self.threshold:
            columns.append((f"{self.event} flagged", lambda *key: self._flags(*key)[0]))
            for measure in AT_THRESHOLD[:2]:
                cell = partial(self.cell, f"flagged_{measure}", self.event)
                columns.append((BY_CLASS[measure], cell))
        scores = [name for name in SCORES if not (self.threshold and name == "accuracy")]
        columns += [(MEASURES[name].heading, partial(self.cell, name, "")) for name in scores]
        caption = "By subgroup, in %, with 95% intervals."
        return [self._table(caption, columns, groups)] if groups else []

    def reliability(self) -> pd.DataFrame:
        """By bin of probability: `expected`, and the share observed as `mean`, `low` and `high`."""
        bins = self.table[self.table["by"] == PREDICTED].set_index("level")
        expected = bins["mean"][bins["measure"] == "expected"]
        return bins[bins["measure"] == "observed"].assign(expected=expected)

    def calibration(self) -> Table:
        names = ("Expected", "expected"), ("Observed", "observed")
        columns: list[Column] = [("Probability", lambda _, level: level or "All")]
        columns.append(("Images", partial(self._images, "observed", self.event)))
        columns += [
            (heading, partial(self.cell, measure, self.event)) for heading, measure in names
        ]
        bins = [(PREDICTED, level) for level in self.reliability().index]
        what = f"images of {self.event}" if self.event else "right answers"
        caption = f"The share of {what} in %: as the probabilities expect it, and as observed."
        return self._table(caption, columns, [bins, [("", "")]])

    def lines(self) -> Iterator[str]:
        """For the terminal."""
        if self.threshold:
            yield f"\n{self.promise()}"
            yield from (f"  {figure} {meaning}" for figure, meaning in self.facts()[:-1])
        table = self.by_class()
        narrow = [[row[:5] for row in rows] for rows in table.groups]
        yield "\n" + Table(self.misses(), table.header[:5], narrow).text()

    def sections(self, files: str) -> Iterator[Section]:
        if tables := self.subgroups():
            yield Section(SUBGROUPS, _SUBGROUPS, tables, files)
        expected, observed = (self.cell(name, self.event) for name in ("expected", "observed"))
        what = f"probability of {self.event}" if self.event else "confidence in its answer"
        share = "share of that class" if self.event else "share of right answers"
        text = f"In %, the model's mean {what} is {expected}, and the {share} is {observed}."
        yield Section(CALIBRATION, text, [self.calibration()], files)

    def _table(self, caption: str, columns: list[Column], groups: Groups, texts: int = 1) -> Table:
        return Table.of(caption, columns, groups, texts).of_source(self.source)

    def _images(self, measure: str, name: str, by: str, level: str) -> str:
        return count(int(self.get(measure, name, by, level)["images"]))

    def _ends(self, measure: str) -> str:
        return self.cell(measure).partition(" ")[2]

    def _called(self, name: str) -> pd.Series:
        """How many of the class's images are taken for each class."""
        rows = self.table[(self.table["by"] == CALLED) & (self.table["class"] == name)]
        return rows.set_index("level")["mean"]

    def _right(self, name: str) -> int:
        return int(self._called(name).get(name, 0))

    def _flags(self, by: str = "", level: str = "") -> tuple[str, str]:
        """How many are flagged of the class's images, and of the others."""
        found, spared = (self.get(f"flagged_{m}", self.event, by, level) for m in AT_THRESHOLD[:2])
        positives, others = int(found["positives"]), int(found["images"] - found["positives"])
        shares = (found["mean"], positives), (100 - spared["mean"], others)
        hits, alarms = (_of(round(part * n / 100), n) if n else UNDEFINED for part, n in shares)
        return hits, alarms


def _of(part: int, whole: int) -> str:
    return f"{count(part)} of {count(whole)}"
