"""The page's gallery: what each method keeps of a few images, at every budget."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.evaluation.predictions import StoredRun
from medtokenbudget.report.examples import choose_examples
from medtokenbudget.report.pictures import Pictures
from medtokenbudget.report.results import Results


def build_gallery(
    results: Results, runs: Sequence[StoredRun], pictures: Pictures
) -> dict[str, Any] | None:
    """From one seed's `runs`. The images are chosen as for Figure 3, by the first that selects."""
    patches = results.lesions["patches"].iloc[0]
    kept = {}
    for run in sorted(runs, key=lambda run: run.method != "lats"):
        by_budget = {b: p.kept for b, p in run.read(patches).items() if p.kept is not None}
        if by_budget and run.method != "no_pruning":
            kept[results.label(run.method)] = by_budget
    if not kept:
        return None
    chosen_by, first = next(iter(kept.items()))
    images = [
        {
            "title": title,
            "name": pictures.name(index),
            "uri": _jpeg_uri(pictures.pixels(index)),
            "lesion": None if (lesion := pictures.lesion(index)) is None else _bits(lesion),
            "kept": {name: [_bits(k[index]) for k in own.values()] for name, own in kept.items()},
        }
        for title, index in choose_examples(first[results.budget], pictures.lesions(patches))
    ]
    return {
        "source": results.source,
        "chosen_by": chosen_by,
        "budgets": list(first),
        "start": list(first).index(results.budget),
        "images": images,
    }


def _bits(flags: NDArray[np.bool_]) -> str:
    return "".join(np.where(flags, "1", "0"))


def _jpeg_uri(pixels: NDArray[np.uint8]) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
