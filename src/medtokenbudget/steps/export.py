"""Put a trained model's weights beside a card that says how to apply them."""

import json
import shutil
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save

from medtokenbudget.backbone.checkpoint import Checkpoint
from medtokenbudget.evaluation.encodings import own_head_layer, read_variant
from medtokenbudget.folders import Folder
from medtokenbudget.methods.priors import tuned_in
from medtokenbudget.serving.card import CARD, FORMAT, SOURCE, WEIGHTS, Card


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
    tensors = _trained(weights, variant) if weights else own_head_layer(own_head or [])
    (out / WEIGHTS).write_bytes(save(tensors | (read_variant(scorer, variant) if scorer else {})))

    if source:
        shutil.copyfile(source, out / SOURCE)
        card["method"] = f"{SOURCE}:{card['method']}"
    card["options"] |= tuned_in(tuning, priors)
    data, shape = (json.loads(file.read_bytes()) for file in (summary, backbone / "shape.json"))
    pinned, checksums = (
        Checkpoint.at(backbone),
        json.loads((backbone / "weights.json").read_bytes()),
    )
    card["backbone"]["checksums"] = {name: checksums[name] for name in sorted(pinned.files)}
    card["backbone"]["arguments"] = pinned.arguments
    preprocessing = card["preprocessing"]
    preprocessing |= {name: shape[name] for name in ("mean", "std")}
    preprocessing["backbone_size"] = shape["image_size"] if preprocessing["image_size"] else None
    preprocessing["image_size"] = preprocessing["image_size"] or shape["image_size"]
    card["trained_on"]["origin"] = data["origin"]
    text = Card(**card, format=FORMAT, classes=data["classes"]).model_dump_json(indent=1)
    (out / CARD).write_text(text + "\n", encoding="utf-8")


def _trained(file: Path, variant: int) -> dict[str, Any]:
    return read_variant(file, variant) if file.stem == "probe" else load_file(file)
