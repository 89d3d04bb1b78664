"""What each method keeps of a few images, as data for the page. R images, N patches."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.report.figures.examples import choose_examples
from medtokenbudget.report.pictures import Pictures

DROPPED, KEPT, MERGED = range(3)
_AFTER = "The first seed's selections. Dropped patches are dark."
_WITHIN = "The patches after the last block. Dropped ones are dark, and merged ones blue."


class Mistake(NamedTuple):
    row: int
    label: str
    answer: str
    image: str  # this and the next are URIs
    looked_at: str


def gallery(pictures: Pictures, after: bool) -> dict[str, Any] | None:
    """Of the first seed. The images are chosen as for Figure 3, by the first method shown."""
    results, predictions, fates = pictures.results, pictures.predictions(after), {}
    for method, by_budget in predictions.items():
        found = {budget: f for budget, p in by_budget.items() if (f := _fates(p)) is not None}
        if any((fate != KEPT).any() for fate in found.values()):
            fates[method] = found
    if not fates:
        return None
    leads = {m: spec.role == "lats" or spec.has_scorer for m, spec in results.specs.items()}
    order = sorted(fates, key=lambda method: not leads[method])
    first, start = fates[order[0]], results.headline(order[0])
    ranked = after or leads[order[0]]

    def tile(method: str, index: int) -> dict[str, Any]:
        answers = [pictures.answer(found, index) for found in predictions[method].values()]
        kept = [_digits(found[index]) for found in fates[method].values()]
        return {"method": results.label(method), "kept": kept, "answers": answers}

    of_stage = [name for name, spec in results.specs.items() if spec.after == after]
    chosen = choose_examples(first[start] == KEPT, pictures.lesions & ranked, pictures.labels)
    return {
        "place": "after the backbone" if after else "inside the backbone",
        "legend": _AFTER if after else _WITHIN,
        "source": results.scope,
        "ranked_by": results.label(order[0]) if ranked else None,
        "without": [results.label(name) for name in of_stage if name not in fates],
        "budgets": list(first),
        "start": start,
        "images": [
            _image(pictures, index) | {"title": title, "tiles": [tile(m, index) for m in order]}
            for title, index in chosen
        ],
    }


def data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def as_jpeg(pixels: NDArray[np.uint8]) -> str:
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return data_uri("jpeg", jpeg.getvalue())


def _fates(prediction: Prediction) -> NDArray[Any] | None:
    """[R, N] of DROPPED, KEPT and MERGED."""
    if prediction.owners is None:
        return None if prediction.kept is None else prediction.kept[0]
    owners = prediction.owners[0]
    sizes = np.stack([np.bincount(row)[row] for row in owners + 1])
    return np.select([owners < 0, sizes > 1], [DROPPED, MERGED], KEPT)


def _image(pictures: Pictures, index: int) -> dict[str, Any]:
    lesion = pictures.lesion(index)
    return {
        "name": pictures.name(index),
        "label": pictures.labels[index],
        "uri": as_jpeg(pictures.pixels(index)),
        "lesion": None if lesion is None else _digits(lesion),
    }


def _digits(fates: NDArray[Any]) -> str:
    return "".join(map(str, fates.astype(int)))
