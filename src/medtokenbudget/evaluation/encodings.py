"""Reading what `encode` stored, and classifying it. R images, F features, C classes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy.special import softmax


def read_encoded(shards: Sequence[Path], field: str, variant: int) -> NDArray[Any]:
    """[R, ...]"""
    files = (safe_open(shard / "encoded.safetensors", "numpy") for shard in shards)
    return np.concatenate([file.get_tensor(field)[variant] for file in files])


def read_probe(folder: Path, variant: int) -> dict[str, NDArray[np.float32]]:
    """`weight` [C, F] and `bias` [C]. The unreduced model's only one serves every variant."""
    layers = load_file(folder / "probe.safetensors")
    return {name: values[variant % len(values)] for name, values in layers.items()}


def own_head_layer(outputs: Sequence[int | None]) -> dict[str, NDArray[np.float32]]:
    """Puts a head's logits in the classes' order. `outputs` has each class's, or None for zero."""
    logits = range(sum(output is not None for output in outputs))
    weight = np.array([[output == logit for logit in logits] for output in outputs], np.float32)
    return {"weight": weight, "bias": np.zeros(len(outputs), np.float32)}


def classify(pooled: NDArray[np.floating], layer: dict[str, NDArray[Any]]) -> NDArray[np.float32]:
    """Probabilities [R, C] of features [R, F]."""
    # einsum uses no BLAS, whose result may depend on the number of threads.
    logits = np.einsum("rf,cf->rc", pooled.astype(float), layer["weight"].astype(float))
    return softmax(logits + layer["bias"], axis=1).astype(np.float32)
