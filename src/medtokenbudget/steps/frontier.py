"""Time the exported models, and put their scores beside the times."""

import json
import logging
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget import hardware
from medtokenbudget.data.manifest.pictures import StudyImages
from medtokenbudget.evaluation import frontier
from medtokenbudget.evaluation.assessment import Assessor
from medtokenbudget.evaluation.calibration import tempered
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.folders import Folder
from medtokenbudget.methods.registry import UNREDUCED
from medtokenbudget.result_files import DEPLOYED, FRONTIER, LEADS
from medtokenbudget.serving.card import read_card
from medtokenbudget.serving.mistakes import worst_mistakes
from medtokenbudget.serving.runtimes import open_runtime
from medtokenbudget.serving.timing import Key, by_name, frontier_times
from medtokenbudget.spreadsheets import read_csv, write_csv

log = logging.getLogger(__name__)


def run(
    out: Path,
    provenance: Path,
    manifest: Path,
    masks: Folder | None,
    backbone: Folder,
    models: list[Path],
    backbones: list[Folder],
    deployed: list[Key],
    converted: list[Path],
    scores: list[Path],
    speed: Path | None,
) -> None:
    """`scores` has the probabilities of each of `deployed`: for val, test and each external set."""
    record, exported = read_provenance(provenance), by_name(models, backbones)
    files = dict(zip((key for key in deployed if key[1] != "torch"), converted, strict=True))
    cards = {key: read_card(exported[key[0]].folder) for key in deployed}
    sets = ["val", "test", *record["external"]]
    truths = {name: frontier.truth_of(manifest, name, masks) for name in sets}
    found: dict[str, dict[Key, np.ndarray]] = {name: {} for name in sets}
    for (key, name), file in zip(product(deployed, sets), scores, strict=True):
        if len(probabilities := np.load(file)):
            found[name][key] = tempered(probabilities, cards[key].temperature)
    runtimes, threads = {key: files.get(key) for key in found["val"]}, record["compute"]["threads"]
    if lacking := ", ".join(sorted(m for m, kind in files.keys() - runtimes if kind == "onnx")):
        log.warning("Warning: these have no ONNX file; logs/convert says why: %s.", lacking)

    thresholds = {key: cards[key].in_runtime(key[1]).threshold for key in runtimes}
    table = frontier_times(runtimes, exported, backbone, threads, speed).assign(batch=1)
    table = table.merge(frontier.scores(found["val"], truths["val"], "val_"))
    table = table.merge(frontier.scores(found["test"], truths["test"]))
    table["temperature"] = [cards[key].temperature for key in runtimes]
    if all(points := [*thresholds.values()]):  # as text, since it must not be rounded
        table["threshold"] = [str(point.probability) for point in points if point]
        table["promised"] = [point.promised for point in points if point]
    facts = {"hardware": hardware.describe_cpu(), "threads": threads, "origin": record["origin"]}
    write_csv(table.assign(**facts, models=record["models"]), out / FRONTIER)
    table = read_csv(out / FRONTIER)  # rounded, as the report and `recommend` rank it
    write_csv(frontier.leads(table, found["val"], truths["val"]), out / LEADS)

    assessors = {name: Assessor(truths[name], record["classes"]) for name in sets[1:]}
    measures = {}
    for key, name in product(runtimes, assessors):
        parts = [assessors[name].table(found[name][key], thresholds[key])]
        if (unreduced := found[name].get((UNREDUCED, "torch"))) is not None:
            parts.append(assessors[name].leads(found[name][key], unreduced))
        measures[*key, name] = pd.concat(parts)
    joined = pd.concat(measures, names=[*frontier.KEY, "test_set"]).droplevel(-1).reset_index()
    write_csv(joined.assign(origin=record["origin"]), out / DEPLOYED)

    chosen = frontier.choose(table, read_csv(out / LEADS)).row
    key, images = (chosen["model"], chosen["runtime"]), StudyImages(manifest)
    model = open_runtime(*exported[key[0]], runtimes[key], threads)
    assert model
    model.threshold = thresholds[key]
    shown = worst_mistakes(
        model, found["test"][key], truths["test"], images.open, {*images.burnt_in}
    )
    (out / "mistakes.json").write_text(json.dumps(shown))
