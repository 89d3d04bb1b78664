"""Put a trained model's weights beside a card that says how to apply them."""

import json
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save

from medtokenbudget.serving.card import CARD, WEIGHTS, Card


def run(
    out: Path,
    weights: list[Path],
    card: dict[str, Any],
    normalisation: Path,
    options: dict[str, Any] | Path,
) -> None:
    """Tuned `options` come as a JSON file."""
    settings = json.loads(options.read_bytes()) if isinstance(options, Path) else options
    card["preprocessing"] |= json.loads(normalisation.read_bytes())
    text = Card(**card, options=settings).model_dump_json(indent=1)
    (out / CARD).write_text(text + "\n", encoding="utf-8")
    tensors = {name: tensor for file in weights for name, tensor in load_file(file).items()}
    (out / WEIGHTS).write_bytes(save(tensors))
