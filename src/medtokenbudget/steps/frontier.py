"""Time the exported models, and put their scores beside the times."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from medtokenbudget import hardware
from medtokenbudget.evaluation import frontier
from medtokenbudget.evaluation.provenance import FRONTIER, LEADS, read_provenance
from medtokenbudget.folders import Folder
from medtokenbudget.serving.card import read_card
from medtokenbudget.serving.model import Model
from medtokenbudget.serving.runtimes import open_runtime
from medtokenbudget.serving.timing import latencies
from medtokenbudget.spreadsheets import read_csv, write_csv

log = logging.getLogger(__name__)

Key = tuple[str, str]  # a model and a runtime
_TIMES = ["ms", "speed_up", "speed_up_q25", "speed_up_q75"]


def run(
    out: Path,
    provenance: Path,
    manifest: Path,
    backbone: Folder,
    models: list[Path],
    deployed: list[Key],
    converted: list[Path],
    val: list[Path],
    test: list[Path],
    speed: Path | None,
) -> None:
    """`val` and `test` hold probabilities for each of `deployed`, and `converted` ONNX files."""
    record, exported = read_provenance(provenance), {folder.name: folder for folder in models}
    files = dict(zip((key for key in deployed if key[1] != "torch"), converted, strict=True))
    on_val, on_test = (
        {key: p for key, p in zip(deployed, map(np.load, part), strict=True) if len(p)}
        for part in (val, test)
    )
    if lacking := ", ".join(sorted({model for model, _ in files.keys() - on_val})):
        log.warning("Warning: these have no ONNX file; logs/convert says why: %s.", lacking)

    val_truth, test_truth = frontier.truths(manifest, record["classes"])
    threads = record["compute"]["threads"]
    runtimes = {key: files.get(key) for key in on_val}
    times = _times(runtimes, exported, backbone, threads, speed).assign(batch=1)
    table = times.merge(frontier.scores(on_val, val_truth, "val_"))
    table = table.merge(frontier.scores(on_test, test_truth))
    facts = {"hardware": hardware.describe_cpu(), "threads": threads, "origin": record["origin"]}
    write_csv(frontier.leads(table, on_val, val_truth), out / LEADS)
    write_csv(table.assign(**facts, models=record["models"]), out / FRONTIER)


def _times(
    runtimes: dict[Key, Path | None],
    exported: dict[str, Path],
    backbone: Path,
    threads: int,
    speed: Path | None,
) -> pd.DataFrame:
    """What speed.csv has timed in torch is not timed again, so that a model has one time."""
    times, stock_ms = {}, None
    for row in read_csv(speed).to_dict("records") if speed else []:
        stock_ms = row["latency_ms"] * row["latency_speed_up"]
        if row["budget"] == read_card(exported[row["method"]]).budget:
            times[row["method"], "torch"] = [row[f"latency_{name}"] for name in _TIMES]
    left = [key for key in runtimes if key not in times]

    def loaded(name: str) -> list[Model]:
        files = (runtimes[key] for key in left if key[0] == name)
        return [*filter(None, (open_runtime(exported[name], backbone, f, threads) for f in files))]

    names = dict.fromkeys(name for name, _ in runtimes)
    measured = latencies(map(loaded, names), backbone, threads, stock_ms)[_TIMES]
    times |= zip(left, measured.to_numpy().tolist(), strict=True)
    rows = [[*key, *times[key]] for key in runtimes]
    return pd.DataFrame(rows, columns=[*frontier.KEY, "milliseconds", *_TIMES[1:]])
