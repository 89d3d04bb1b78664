"""A model on labelled images that it has not seen: its measures as tables, and their page."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from medtokenbudget.data.decoding import read_upright
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.reading.external import External, label_external
from medtokenbudget.data.reading.omissions import describe
from medtokenbudget.data.reading.subgroups import subgroups_of
from medtokenbudget.evaluation import clinical
from medtokenbudget.evaluation.assessment import Assessor
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.privacy import keep_from_git
from medtokenbudget.progress import track
from medtokenbudget.report.assessment import Assessment
from medtokenbudget.report.html.page import render_evaluation
from medtokenbudget.report.table import count
from medtokenbudget.serving.batch import unused
from medtokenbudget.serving.mistakes import worst_mistakes
from medtokenbudget.serving.model import Model
from medtokenbudget.spreadsheets import write_csv

MEASURES, PAGE = "measures.csv", "report.html"


def evaluate(model: Model, name: str, external: External, out: Path) -> tuple[Assessment, Path]:
    """Returns what it found, and the folder of files: `out`, or else a new one beside it."""
    assert external.images
    scale = model._scale if isinstance(model._scale, tuple) else None
    dataset, targets = label_external(external, model.classes, scale)
    rows, files = dataset.rows, ImageFiles(external.images)
    classes, columns = [*rows["label"].cat.categories], subgroups_of(rows, external.subgroups)
    truth = Truth(rows, [targets], np.zeros((len(rows), 1), bool), classes, columns)

    def image(row: int) -> Image.Image:
        return model._shown(read_upright(files, rows["file"][row]), dataset.grey_scale)

    found = model.predict(map(image, track(rows.index, "images")))
    measures = Assessor(truth, model.classes).table(found, model.threshold)
    probabilities = targets.as_labelled(found)
    predictions = rows[["image", "label"]].assign(
        predicted=np.array(classes)[probabilities.argmax(1)],
        **({"flagged": model.flagged(found)} if model.threshold else {}),
        **{f"p_{label}": column for label, column in zip(classes, probabilities.T, strict=True)},
        row=rows["row"],
    )
    intervals = measures.query("by == ''")[["class", "measure", "mean", "low", "high"]]
    as_given = dict(zip(targets.names(model.classes), classes, strict=True))
    tables = {
        "predictions.csv": predictions,
        "intervals.csv": intervals.assign(**{"class": intervals["class"].map(as_given)}),
        MEASURES: measures,
        "roc.csv": pd.DataFrame(clinical.roc(probabilities[None], truth)),
        "reliability.csv": pd.DataFrame(clinical.reliability(probabilities[None], truth)),
    }
    source = f"{count(len(rows))} images in {count(rows['group'].nunique())} groups."
    assessment = Assessment(measures, model.threshold, f"{source} {describe(dataset.left_out)}")
    mistakes = worst_mistakes(model, found, truth, image, {*rows.index[rows["burnt_in"]]})

    keep_from_git(folder := unused(out.resolve().parent, out.resolve().name, ""))
    for file in (file for file in tables if len(tables[file])):
        write_csv(tables[file], folder / file)
    page = render_evaluation(name, assessment, MEASURES, mistakes)
    (folder / PAGE).write_text(page, encoding="utf-8")
    return assessment, folder
