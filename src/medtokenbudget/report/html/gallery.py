"""The page's galleries: what each method keeps of a few images, at every budget.

R images, N patches.
"""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.report.figures.examples import choose_examples
from medtokenbudget.report.pictures import Pictures

DROPPED, KEPT, MERGED = range(3)
Fates = dict[str, dict[float, NDArray[Any]]]  # by label and budget, [R, N] of the three above
_AFTER = "The first seed's selections. Dropped patches are dark."
_WITHIN = "The patches after the last block. Dropped ones are dark, and merged ones blue."


def gallery(pictures: Pictures, after: bool) -> dict[str, Any] | None:
    """Of the first seed. The images are chosen as for Figure 3, by the first method shown."""
    results, fates = pictures.results, {}
    for method, by_budget in pictures.predictions(after).items():
        found = {budget: f for budget, p in by_budget.items() if (f := _fates(p)) is not None}
        if any((fate != KEPT).any() for fate in found.values()):
            fates[method] = found
    if not fates:
        return None
    leads = {m: spec.role == "lats" or spec.has_scorer for m, spec in results.specs.items()}
    order = sorted(fates, key=lambda method: not leads[method])
    first, start = fates[order[0]], results.headline(order[0])
    ranked = after or leads[order[0]]
    chosen = choose_examples(first[start] == KEPT, pictures.lesions & ranked)
    labelled = {results.label(method): fates[method] for method in order}
    return {
        "place": "after the backbone" if after else "inside the backbone",
        "legend": _AFTER if after else _WITHIN,
        "source": results.source,
        "ranked_by": results.label(order[0]) if ranked else None,
        "budgets": list(first),
        "start": start,
        "images": [_image(title, index, labelled, pictures) for title, index in chosen],
    }


def _fates(prediction: Prediction) -> NDArray[Any] | None:
    """[R, N]"""
    if prediction.owners is None:
        return None if prediction.kept is None else prediction.kept[0]
    owners = prediction.owners[0]
    sizes = np.stack([np.bincount(row)[row] for row in owners + 1])
    return np.select([owners < 0, sizes > 1], [DROPPED, MERGED], KEPT)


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
