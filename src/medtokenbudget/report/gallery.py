"""The page's galleries: what each method keeps of a few images, at every budget.

R images, N patches.
"""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.evaluation.merging import StoredCut
from medtokenbudget.evaluation.predictions import StoredRun
from medtokenbudget.methods import EARLY
from medtokenbudget.report.examples import choose_examples
from medtokenbudget.report.merging_results import MergingResults
from medtokenbudget.report.pictures import Pictures
from medtokenbudget.report.results import Results

DROPPED, KEPT, MERGED = range(3)
Fates = dict[str, dict[float, NDArray[Any]]]  # by label and budget, [R, N] of the three above


@dataclass(frozen=True)
class Gallery:
    place: str
    legend: str
    source: str
    ranked_by: str | None
    budgets: list[float]
    start: float
    images: list[dict[str, Any]]


def routing_gallery(
    results: Results, runs: Sequence[StoredRun], pictures: Pictures
) -> Gallery | None:
    """From one seed's `runs`. The images are chosen as for Figure 3, by the first that selects."""
    patches = results.lesions["patches"].iloc[0]
    fates: Fates = {}
    for run in sorted(runs, key=lambda run: run.method != "lats"):
        by_budget = {b: p.kept for b, p in run.read(patches).items() if p.kept is not None}
        if by_budget and run.method != "no_pruning":
            fates[results.label(run.method)] = by_budget
    if not fates:
        return None
    ranked_by, first = next(iter(fates.items()))
    chosen = choose_examples(first[results.budget], pictures.lesions(patches))
    return Gallery(
        place="after the backbone",
        legend="The first seed's selections. Dropped patches are dark.",
        source=results.source,
        ranked_by=ranked_by,
        budgets=list(first),
        start=results.budget,
        images=[_image(title, index, fates, pictures) for title, index in chosen],
    )


def merging_gallery(
    results: MergingResults, cuts: Sequence[StoredCut], pictures: Pictures
) -> Gallery:
    """The images are chosen by `lats_early`. Without it, they are the first."""
    fates: Fates = defaultdict(dict)
    for cut in sorted(cuts, key=lambda cut: (cut.method != EARLY, cut.keep)):
        fates[results.label(cut.method)][cut.keep] = _fates(cut.read()["owners"])
    (label, first), ranked = next(iter(fates.items())), EARLY in results.refitted
    kept = first[results.headline_keep] == KEPT
    chosen = choose_examples(kept, pictures.lesions(kept.shape[1]) & ranked)
    return Gallery(
        place="inside the backbone",
        legend="The patches after the last block. Dropped ones are dark, and merged ones blue.",
        source=results.source,
        ranked_by=label if ranked else None,
        budgets=list(first),
        start=results.headline_keep,
        images=[_image(title, index, fates, pictures) for title, index in chosen],
    )


def _fates(owners: NDArray[np.integer]) -> NDArray[np.uint8]:
    """From each patch's final token, [R, N]."""
    sizes = np.stack([np.bincount(row)[row] for row in owners + 1])
    return np.select([owners < 0, sizes > 1], [DROPPED, MERGED], KEPT).astype(np.uint8)


def _image(title: str, index: int, fates: Fates, pictures: Pictures) -> dict[str, Any]:
    lesion = pictures.lesion(index)
    return {
        "title": title,
        "name": pictures.name(index),
        "uri": _jpeg_uri(pictures.pixels(index)),
        "lesion": None if lesion is None else _digits(lesion),
        "kept": {label: [_digits(f[index]) for f in own.values()] for label, own in fates.items()},
    }


def _digits(fates: NDArray[Any]) -> str:
    return "".join(map(str, fates.astype(int)))


def _jpeg_uri(pixels: NDArray[np.uint8]) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
