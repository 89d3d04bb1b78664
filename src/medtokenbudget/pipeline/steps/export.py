"""Put a trained model's weights beside a card that says how to apply them."""

import json
import shutil
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save

from medtokenbudget.backbone.checkpoint import Checkpoint
from medtokenbudget.evaluation.encodings import own_head_layer
from medtokenbudget.methods.priors import choose
from medtokenbudget.pipeline.store import read_stamp
from medtokenbudget.serving.card import CARD, FORMAT, SOURCE, WEIGHTS, Card


def run(
    out: Path,
    weights: Path | None,
    own_head: list[int | None] | None,
    scorer: Path | None,
    tuning: Path | None,
    source: Path | None,
    backbone: Path,
    summary: Path,
    priors: list[str],
    variant: int,
    card: dict[str, Any],
) -> None:
    """`variant` is the position of its `keep`, and `source` the file of a user's method."""
    tensors = _trained(weights, variant) if weights else own_head_layer(own_head or [])
    (out / WEIGHTS).write_bytes(save(tensors | (load_file(scorer) if scorer else {})))

    if source:
        shutil.copyfile(source, out / SOURCE)
        card["method"] = f"{SOURCE}:{card['method']}"
    if tuning:
        card["options"] |= choose(json.loads(tuning.read_bytes())["trials"], priors)
    data, shape = (json.loads(file.read_bytes()) for file in (summary, backbone / "shape.json"))
    pinned, checksums = Checkpoint.at(backbone), read_stamp(backbone)["files"]
    card["backbone"]["checksums"] = {name: checksums[name] for name in sorted(pinned.files)}
    card["backbone"]["arguments"] = pinned.arguments
    card["format"] = (
        FORMAT if pinned.arguments or card["keep_head"] else 1
    )  # the oldest that serves
    card["preprocessing"] |= {name: shape[name] for name in ("image_size", "mean", "std")}
    card["trained_on"]["origin"] = data["origin"]
    text = Card(**card, classes=data["classes"]).model_dump_json(indent=1)
    (out / CARD).write_text(text + "\n", encoding="utf-8")


def _trained(entry: Path, variant: int) -> dict[str, Any]:
    tensors = load_file(file := next(entry.glob("*.safetensors")))
    if file.stem == "probe":  # it has a classifier for each keep
        return {name: layers[variant] for name, layers in tensors.items()}
    return tensors
