"""Draw Figure 3 for each protocol. It shows the data set's images, so it stays out of git."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import decode, to_pixels
from medtokenbudget.evaluation.predictions import StoredRun
from medtokenbudget.report.examples import Example, choose_examples, draw_examples
from medtokenbudget.report.figures import nothing_to_show
from medtokenbudget.report.results import Results, load_results
from medtokenbudget.report.style import save
from medtokenbudget.spreadsheets import read_csv


def run(
    out: Path,
    files: dict[str, Path],
    runs: list[StoredRun],
    images: Path,
    manifest: Path,
    masks: Path | None,
) -> None:
    """`runs` holds each protocol's first LATS run, if there is one."""
    by_protocol = {run.protocol: run for run in runs}
    for results in load_results(files):
        shown = by_protocol.get(results.protocol)
        figure = (
            _draw(results, shown, ImageFiles(images), manifest, masks)
            if shown
            else nothing_to_show("No examples: this study does not run LATS.")
        )
        save(figure, out / f"figure3-{results.protocol}.pdf", results.source)


def _draw(
    results: Results, run: StoredRun, images: ImageFiles, manifest: Path, masks: Path | None
) -> Figure:
    prediction = run.read(patches=results.lesions["patches"].iloc[0])[results.budget]
    rows, kept, scores = prediction.rows, prediction.kept, prediction.scores
    assert kept is not None
    assert scores is not None
    has_mask = read_csv(manifest / f"{run.protocol}.csv")["has_mask"].to_numpy()[rows]
    lesion = np.load(masks / "lesion.npy")[0, rows] if masks else np.zeros_like(kept)
    shards = sorted(manifest.glob("shard-*.json"))
    listed = [image for shard in shards for image in json.loads(shard.read_bytes())]
    size = results.provenance["study"]["image_size"]
    examples = [
        Example(
            title,
            to_pixels(decode(images, *listed[rows[index]]), size),
            lesion[index] if has_mask[index] else None,
            scores[index],
            kept[index],
        )
        for title, index in choose_examples(kept, lesion & has_mask[:, None])
    ]
    return draw_examples(examples, results.label(run.method), results.budget)
