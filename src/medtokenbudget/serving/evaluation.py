"""The clinical measures of a model on labelled images that it has not seen."""

from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget.data.decoding import read_upright
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.reading.external import External, label_external
from medtokenbudget.data.reading.omissions import describe
from medtokenbudget.evaluation import clinical
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.truth import Record, Truth
from medtokenbudget.privacy import keep_from_git
from medtokenbudget.progress import track
from medtokenbudget.report.table import Table, count, with_interval
from medtokenbudget.serving.batch import unused
from medtokenbudget.serving.model import Model
from medtokenbudget.spreadsheets import write_csv


def evaluate(model: Model, external: External, out: Path) -> tuple[Table, Path]:
    """Returns a table to show, and the folder of CSV files: `out`, or else a new one beside it."""
    assert external.images
    scale = model._scale if isinstance(model._scale, tuple) else None
    dataset, targets = label_external(external, model.classes, scale)
    rows = dataset.rows
    files, classes = ImageFiles(external.images), list(rows["label"].cat.categories)
    images = (read_upright(files, name) for name in track(rows["file"], "images"))
    images = (model._shown(image, dataset.grey_scale) for image in images)
    probabilities = targets.as_labelled(model.predict(images))
    truth = Truth(rows, [targets], np.zeros((len(rows), 1), bool), classes)

    predictions = rows[["image", "label"]].assign(
        predicted=np.array(classes)[probabilities.argmax(1)],
        **{f"p_{name}": own for name, own in zip(classes, probabilities.T, strict=True)},
    )
    results = {
        "predictions": predictions,
        "intervals": _intervals(probabilities, truth),
        "roc": pd.DataFrame(clinical.roc(probabilities[None], truth)),
        "reliability": pd.DataFrame(clinical.reliability(probabilities[None], truth)),
    }
    keep_from_git(folder := unused(out.resolve().parent, out.resolve().name, ""))
    for name, table in results.items():
        write_csv(table, folder / f"{name}.csv")
    return _table(results["intervals"], rows, describe(dataset.left_out)), folder


def _intervals(probabilities: Floats, truth: Truth) -> pd.DataFrame:
    """Measures that have no interval come last."""
    measures = {name: own for name, own in MEASURES.items() if own.reads == "probabilities"}
    drawn = {n: own.drawn(probabilities, truth)[None] for n, own in measures.items() if own.drawn}
    plain = [
        {"class": "", "measure": name, "mean": own.of(probabilities, truth)}
        for name, own in measures.items()
        if not own.drawn
    ]
    return pd.DataFrame([*clinical.intervals(probabilities[None], drawn, truth), *plain])


def _table(intervals: pd.DataFrame, rows: pd.DataFrame, left_out: str) -> Table:
    images, groups = rows["label"].value_counts(), []
    for name, own in intervals.groupby("class", sort=False):
        title = f"{name} ({count(images[name])})" if name else "All"
        lines = [["", *_cells(row)] for row in own.to_dict("records")]
        lines[0][0] = title
        groups += [lines] if not name or images[name] else []
    caption = (
        f"{count(len(rows))} images in {count(rows['group'].nunique())} groups. Each class is "
    )
    caption += "taken against the rest. All but Brier and log-loss are in %."
    header = ["Class (images)", "Measure", "With 95% interval"]
    return Table(caption, header, groups, 2, left_out)


def _cells(row: Record) -> list[str]:
    if row["class"]:
        return [clinical.BY_CLASS[row["measure"]], with_interval(row, sign="-")]
    measure = MEASURES[row["measure"]]
    return [measure.heading, with_interval(row, measure.decimals, sign="-")]
