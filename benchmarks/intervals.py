"""How often the 95% intervals hold the true value, and how wide they are, as Markdown tables.

    python benchmarks/intervals.py

In brackets stands the figure of the plain percentile bootstrap, on a fifth of the test sets.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
import typer
from scipy.special import ndtri, softmax

from medtokenbudget.evaluation import classification
from medtokenbudget.evaluation.bootstrap import Bootstrap, over_classes
from medtokenbudget.evaluation.classification import Floats

SMALL = [(5, 5), (5, 100), (20, 80), (5, 10, 40), (5,) * 8]
LARGE = [(200, 800), (23, 28, 65, 103, 220, 222, 1341)]  # the second is like HAM10000's test split
QUALITIES = [(0.7, 0), (0.9, 0), (0.98, 0), (0.995, 0.15)]  # a `Setting`'s auroc and hidden
IMAGES = [1, 2, 3, 6, 1]  # of one patient after another, where they have several
SHARED = 0.7  # of the noise's variance, among one patient's images
DRAWS = 500  # fewer than a study's, for speed
MEASURES = ["Macro F1", "AUROC", "Sensitivity", "Difference in macro F1"]


class Plain(Bootstrap):
    """The percentiles of the draws as they are."""

    def _with_unseen(self, values: Floats, groups: Floats) -> Floats:
        return np.stack([values, 0 * values, 0 * values], axis=1)

    def estimate(self, drawn: Floats, less: Floats | int = 0) -> dict[str, float]:
        low, high = np.nanquantile((drawn - less)[0, 0, self._draws], [0.025, 0.975])
        return {"low": low, "high": high}


@dataclass
class Setting:
    counts: tuple[int, ...]  # patients by class; sensitivity is the first class's
    auroc: float  # between two classes
    hidden: float = 0  # the share of patients whose images show no sign of their class
    grouped: bool = False

    def __post_init__(self) -> None:
        images = np.resize(IMAGES, sum(self.counts)) if self.grouped else 1
        self.classes, self.patients = len(self.counts), np.arange(sum(self.counts)).repeat(images)
        self.labels = np.arange(self.classes).repeat(self.counts)[self.patients]

    def classify(self, sets: int) -> Floats:
        """[2, sets, images, classes]: the probabilities of a model, and of a slightly worse one."""
        random, patients = np.random.default_rng(sets), sum(self.counts)
        shown = random.random((sets, patients, 1)) >= self.hidden
        signs = ndtri(self.auroc) * np.eye(self.classes)[self.labels] * shown[:, self.patients]
        shared = random.normal(0, SHARED**0.5, (sets, patients, self.classes))[:, self.patients]
        noise = shared + random.normal(0, (1 - SHARED) ** 0.5, (2, *signs.shape))
        leaning = np.log(np.bincount(self.labels)) / 3  # towards the common classes
        return softmax(np.stack([signs, 0.85 * signs]) + noise + leaning, axis=-1)

    @cached_property
    def true_values(self) -> list[float]:
        """On so many images that chance hardly matters."""
        sets = 200_000 // len(self.labels)
        labels, models = np.tile(self.labels, sets), self.classify(sets)
        models = models.reshape(2, -1, self.classes)
        ours, theirs = (
            classification.confusion_matrix(labels, model.argmax(1), self.classes)
            for model in models
        )
        f1, other_f1 = classification.f1(ours).mean(), classification.f1(theirs).mean()
        auroc = classification.auroc(labels, models[0]).mean()
        return [f1, auroc, classification.sensitivity(ours)[0], f1 - other_f1]

    def simulate(self, sets: int, rule: type[Bootstrap] = Bootstrap) -> pd.DataFrame:
        """By measure, the percentage `covered` and the mean `width`."""
        bootstrap, labels, rows = rule(self.patients, DRAWS), self.labels, []
        for ours, theirs in self.classify(sets).swapaxes(0, 1):
            f1 = over_classes(bootstrap.f1(labels, ours.argmax(1), self.classes))
            other_f1 = over_classes(bootstrap.f1(labels, theirs.argmax(1), self.classes))
            auroc = over_classes(bootstrap.auroc(labels, ours))
            sensitivity = bootstrap.ratio((labels == 0) & (ours.argmax(1) == 0), labels == 0)
            measured = [f1], [auroc], [sensitivity], [f1, other_f1]
            for measure, sides, truth in zip(MEASURES, measured, self.true_values, strict=True):
                found = bootstrap.estimate(*(side[None] for side in sides))
                low, high = found["low"], found["high"]
                rows.append([measure, 100 * (low <= truth <= high), high - low])
        return pd.DataFrame(rows, columns=["measure", "covered", "width"]).groupby("measure").mean()


def show(title: str, figures: pd.Series) -> None:
    cells = figures.unstack("rule").apply("{0.ours:.1f} ({0.plain:.1f})".format, axis=1)
    print(f"\n{title}\n\n| Patients by class | {' | '.join(MEASURES)} |\n|---|---|---|---|---|")
    for counts in figures.index.unique("counts"):
        print(f"| {counts} | {' | '.join(cells[counts][MEASURES])} |")


def main(sets: int = 400) -> None:
    grid = [*product(SMALL, QUALITIES, [False, True]), *product(LARGE, QUALITIES[1:3], [False])]
    found = {}
    for number, (counts, quality, grouped) in enumerate(grid):
        setting, name = Setting(counts, *quality, grouped), ", ".join(map(str, counts))
        found[name, number, "ours"] = setting.simulate(sets)
        found[name, number, "plain"] = setting.simulate(max(1, sets // 5), Plain)
    table = pd.concat(found, names=["counts", "setting", "rule"])
    by_counts = table.groupby(["counts", "measure", "rule"], sort=False)
    show("The least coverage of any setting, in %:", by_counts["covered"].min())
    show("The mean width, in points:", by_counts["width"].mean())


if __name__ == "__main__":
    typer.run(main)
