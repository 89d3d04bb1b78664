"""Time the exported models, and put their scores beside the times."""

import logging
from pathlib import Path

import numpy as np

from medtokenbudget import hardware
from medtokenbudget.evaluation import frontier
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.folders import Folder
from medtokenbudget.result_files import FRONTIER, LEADS
from medtokenbudget.serving.timing import Key, by_name, frontier_times
from medtokenbudget.spreadsheets import write_csv

log = logging.getLogger(__name__)


def run(
    out: Path,
    provenance: Path,
    manifest: Path,
    backbone: Folder,
    models: list[Path],
    backbones: list[Folder],
    deployed: list[Key],
    converted: list[Path],
    val: list[Path],
    test: list[Path],
    speed: Path | None,
) -> None:
    """`val` and `test` hold probabilities for each of `deployed`, and `converted` ONNX files."""
    record, exported = read_provenance(provenance), by_name(models, backbones)
    files = dict(zip((key for key in deployed if key[1] != "torch"), converted, strict=True))
    on_val, on_test = (
        {key: p for key, p in zip(deployed, map(np.load, part), strict=True) if len(p)}
        for part in (val, test)
    )
    if lacking := ", ".join(
        sorted(model for model, kind in files.keys() - on_val if kind == "onnx")
    ):
        log.warning("Warning: these have no ONNX file; logs/convert says why: %s.", lacking)

    val_truth, test_truth = frontier.truths(manifest, record["classes"])
    threads = record["compute"]["threads"]
    runtimes = {key: files.get(key) for key in on_val}
    times = frontier_times(runtimes, exported, backbone, threads, speed).assign(batch=1)
    table = times.merge(frontier.scores(on_val, val_truth, "val_"))
    table = table.merge(frontier.scores(on_test, test_truth))
    facts = {"hardware": hardware.describe_cpu(), "threads": threads, "origin": record["origin"]}
    write_csv(frontier.leads(table, on_val, val_truth), out / LEADS)
    write_csv(table.assign(**facts, models=record["models"]), out / FRONTIER)
