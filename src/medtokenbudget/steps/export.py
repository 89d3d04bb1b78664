"""Export a model, with a card that says how to apply it."""

import json
import shutil
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save

from medtokenbudget.evaluation.encodings import own_head_layer, read_variant
from medtokenbudget.folders import Folder
from medtokenbudget.methods.priors import tuned_in
from medtokenbudget.serving.card import SOURCE, WEIGHTS, write_card


def run(
    out: Path,
    weights: Path | None,
    own_head: list[int | None] | None,
    scorer: Path | None,
    tuning: Path | None,
    source: Path | None,
    backbone: Folder,
    summary: Path,
    priors: list[str],
    variant: int,
    card: dict[str, Any],
) -> None:
    """`variant` is the position of its `keep`, and `source` the file of a user's method."""
    if not weights:
        tensors = own_head_layer(own_head or [])
    else:  # a probe holds a classifier for each keep
        tensors = read_variant(weights, variant) if weights.stem == "probe" else load_file(weights)
    (out / WEIGHTS).write_bytes(save(tensors | (read_variant(scorer, variant) if scorer else {})))

    if source:
        shutil.copyfile(source, out / SOURCE)
        card["method"] = f"{SOURCE}:{card['method']}"
    card["options"] |= tuned_in(tuning, priors)
    write_card(out, card, json.loads(summary.read_bytes()), backbone)
