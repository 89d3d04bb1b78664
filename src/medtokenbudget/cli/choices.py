"""The settings that `mtb init` chooses to suit the data. A note gives the reason for each."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import typer

from medtokenbudget.methods.registry import CHOICES, METHODS, UNREDUCED, with_scorers

EPOCHS, MIN_STEPS = 15, 1000
BATCH_SIZES = 64, 32, 16  # small data takes its steps in small batches, which cost less
IMBALANCE = 5  # the largest class over the smallest, from which classes are weighted
FEW_TESTED = 300  # groups
CNN_SIZE, CNN_BATCH = 160, 32


class Cnn(NamedTuple):
    backbone: str
    revision: str
    passes: int  # over the training images
    steps: tuple[int, int]  # the fewest and the most


CNNS = {
    "mobilenet": Cnn(
        "mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7", 25, (200, 2400)
    ),
    "efficientnet": Cnn(
        "efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a", 20, (150, 1400)
    ),
}


def choose_settings(rows: pd.DataFrame, manifest: pd.DataFrame, every: bool) -> dict[str, Any]:
    """With `every`, the methods of both papers are compared too."""
    trained = manifest["label"][manifest["split"] == "train"]
    suits = (size for size in BATCH_SIZES if EPOCHS * len(trained) >= size * MIN_STEPS)
    counts = trained.astype(str).value_counts()
    if weighted := (ratio := counts.max() / counts.min()) >= IMBALANCE:
        _note(f"One class has {ratio:.0f} times the images of another, so classes are weighted")
    tested = manifest["group"][manifest["split"] == "test"].nunique()
    if 0 < tested < FEW_TESTED and "split" not in rows:
        _note(f"Only {tested} lesions, patients or images are tested, so intervals will be wide")

    has_masks = (rows["mask"][manifest["split"] == "train"] != "").any()
    few = [UNREDUCED, "lats_glance" if has_masks else "downscale_refitted"]
    candidates = {name: _candidate(cnn, len(trained)) for name, cnn in CNNS.items()}
    if lacks_test_images(rows):
        _note("Without test images, no model is fine-tuned or recommended. --resplit makes some")
        few, candidates = ["no_pruning", "attention_pool", "lats"], {}
    return {
        "methods": [*dict.fromkeys([*_every_method(rows), *few])] if every else few,
        "seeds": None if every else [42],
        "keeps": [0.3, 0.5] if every else [0.5],
        "fine_tuning": candidates,
        "frontier": [*few, *candidates] if every and candidates else None,
        "epochs": EPOCHS,
        "min_steps": MIN_STEPS,
        "batch_size": next(suits, BATCH_SIZES[-1]),
        "class_weighting": 0.5 if weighted else 0,
    }


def lacks_test_images(rows: pd.DataFrame) -> bool:
    """Under `strict`, which the methods before and inside the backbone always follow."""
    return "split" in rows and "test" not in set(rows["split"])


def _candidate(cnn: Cnn, training_images: int) -> dict[str, Any]:
    steps = round(cnn.passes * training_images / CNN_BATCH, -1)
    weights = {"backbone": cnn.backbone, "revision": cnn.revision}
    return weights | {"image_size": CNN_SIZE, "steps": int(np.clip(steps, *cnn.steps))}


def _every_method(rows: pd.DataFrame) -> list[str]:
    specs = {name: METHODS[name] for name in CHOICES}
    methods = [name for name, spec in specs.items() if spec.after or spec.role != "variant"]
    left_out = {}
    if (rows["mask"] == "").all():
        # A variant that differs only in ignoring the masks would repeat its method.
        idle = [n for n, s in specs.items() if s.masks == "all" or "mask_weight" in s.options]
        left_out["Without masks, there are no lesion measures"] = idle + with_scorers(specs)
    if lacks_test_images(rows):
        within = [name for name in methods if not specs[name].after]
        left_out["Without test images, the validation images are reported"] = within
    for reason, names in left_out.items():
        _note(f"{reason}, and these are left out: {', '.join(n for n in names if n in methods)}")
        methods = [method for method in methods if method not in names]
    return methods


def _note(sentence: str) -> None:
    typer.echo(f"Note: {sentence}.")
