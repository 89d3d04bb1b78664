"""The settings that `mtb init` chooses to suit the data. A note gives the reason for each."""

from typing import Any

import pandas as pd
import typer

from medtokenbudget.cli.proposals import Candidates, core_seconds, propose
from medtokenbudget.methods.registry import CHOICES, METHODS, with_scorers
from medtokenbudget.progress import about

EPOCHS, MIN_STEPS = 15, 1000
BATCH_SIZES = 64, 32, 16  # small data takes its steps in small batches, which cost less
IMBALANCE = 5  # the largest class over the smallest, from which classes are weighted
FEW_TESTED = 300  # groups


def choose_settings(rows: pd.DataFrame, manifest: pd.DataFrame) -> dict[str, Any]:
    trained = manifest["label"][manifest["split"] == "train"]
    suits = (size for size in BATCH_SIZES if EPOCHS * len(trained) >= size * MIN_STEPS)
    counts = trained.astype(str).value_counts()
    if weighted := (ratio := counts.max() / counts.min()) >= IMBALANCE:
        _note(f"One class has {ratio:.0f} times the images of another, so classes are weighted")
    tested = manifest["group"][manifest["split"] == "test"].nunique()
    if 0 < tested < FEW_TESTED and "split" not in rows:
        _note(
            f"Only {tested} lesions, patients or images are tested, so intervals will be wide. "
            "`folds: 5` tests them all, for five times the training"
        )
    return {
        "methods": _methods(rows),
        "epochs": EPOCHS,
        "min_steps": MIN_STEPS,
        "batch_size": next(suits, BATCH_SIZES[-1]),
        "class_weighting": 0.5 if weighted else 0,
    }


def choose_candidates(rows: pd.DataFrame, manifest: pd.DataFrame, seeds: int) -> Candidates:
    if _lacks_test_images(rows):
        return {}
    images = manifest["split"].value_counts()
    candidates = propose(images["train"])
    seconds = seeds * core_seconds(candidates, images["val"]) / 2
    _note(
        f"{len(candidates)} small models are fine-tuned with {seeds} seeds each. That takes "
        f"{about(seconds)} on two cores like these, and less with bf16 or a GPU. "
        "`fine_tuning: {}` leaves them out"
    )
    return candidates


def _methods(rows: pd.DataFrame) -> list[str]:
    specs = {name: METHODS[name] for name in CHOICES}
    methods = [name for name, spec in specs.items() if spec.after or spec.role != "variant"]
    left_out = {}
    if (rows["mask"] == "").all():
        # A variant that differs only in ignoring the masks would repeat its method.
        idle = [n for n, s in specs.items() if s.masks == "all" or "mask_weight" in s.options]
        left_out["Without masks, there are no lesion measures"] = idle + with_scorers(specs)
    if _lacks_test_images(rows):
        within = [name for name in methods if not specs[name].after]
        left_out["Without test images, the validation images are reported"] = within
    for reason, names in left_out.items():
        _note(f"{reason}, and these are left out: {', '.join(n for n in names if n in methods)}")
        methods = [method for method in methods if method not in names]
    return methods


def _lacks_test_images(rows: pd.DataFrame) -> bool:
    """Under `strict`, which the methods before and inside the backbone always follow."""
    return "split" in rows and "test" not in set(rows["split"])


def _note(sentence: str) -> None:
    typer.echo(f"Note: {sentence}.")
