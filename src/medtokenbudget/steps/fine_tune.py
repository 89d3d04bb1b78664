"""Fine-tune a candidate."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.torch import save

from medtokenbudget.backbone.passes import study_backbone
from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.encodings import read_variant
from medtokenbudget.folders import Folder
from medtokenbudget.methods.observation import build
from medtokenbudget.methods.priors import tuned_in
from medtokenbudget.runtime import Compute
from medtokenbudget.training.fine_tuning import FineTuner, Recipe

MODEL, HISTORY = "model.safetensors", "history.json"


def run(
    out: Path,
    pixels: list[Folder],
    targets: Path,
    backbone: Folder,
    blocks: int | None,
    method: str,
    keep: float,
    options: dict[str, Any],
    scorer: Path | None,
    tuning: Path | None,
    priors: list[str],
    recipe: Recipe,
    compute: Compute,
) -> None:
    compute.activate()
    vit, learned = study_backbone(backbone, blocks), read_variant(scorer, 0) if scorer else None
    fast = build(vit, method, keep, options | tuned_in(tuning, priors), learned)
    tuner = FineTuner(fast, Pixels(pixels), Targets.load(targets), recipe, compute)
    tuner.fit(out / ".checkpoint")  # hidden files last only until the job ends
    (out / MODEL).write_bytes(save({n: own.contiguous() for n, own in tuner.best_weights.items()}))
    (out / HISTORY).write_text(json.dumps([*map(asdict, tuner.history)]))
