"""The models that `mtb init` proposes to fine-tune, and how long they will take."""

import timeit
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

SHAPES = (112, 6), (112, 3), (84, 6)  # pixels and blocks
IMAGE_SIZE, PATCH, WIDTH = 224, 14, 384  # of the backbone that a new study has
PASSES, FEWEST_STEPS, MOST_STEPS = 10, 100, 600
BATCH, VALIDATIONS = 32, 8
EFFICIENCY = 0.6  # of a training step, against bare matrix products

Candidates = dict[str, dict[str, Any]]


def propose(training_images: int) -> Candidates:
    steps = min(max(round(PASSES * training_images / BATCH, -1), FEWEST_STEPS), MOST_STEPS)
    return {
        f"tuned_{size}_{blocks}": {
            "method": "downscale",
            "keep": round((size / IMAGE_SIZE) ** 2, 2),
            "blocks": blocks,
            "steps": int(steps),
        }
        for size, blocks in SHAPES
    }


def core_seconds(candidates: Candidates, validation_images: int) -> float:
    """To train each once, in fp32 on one core of this machine."""
    products = 0.0
    for own in candidates.values():
        tokens = own["keep"] * (IMAGE_SIZE // PATCH) ** 2
        # A backward pass costs two forward ones, and a block holds 12 squares of its width.
        passes = 3 * own["steps"] * BATCH + VALIDATIONS * validation_images
        products += passes * tokens * own["blocks"] * 12 * WIDTH**2
    return products / (EFFICIENCY * _products_a_second())


def _products_a_second(side: int = 768) -> float:
    square = np.ones((side, side), np.float32)
    with threadpool_limits(1):
        return side**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=5))
