"""Reading what `encode` stored, and classifying it. R images, F features, C classes."""

import json
from collections.abc import Sequence
from itertools import count, takewhile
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


def stored_fields(shard: Path) -> list[str]:
    return [*safe_open(shard / "encoded.safetensors", "numpy").keys()]


def look_name(variant: int, number: int) -> str:
    return f"look-{variant}-{number}"


def read_looks(shard: Path, variant: int) -> list[NDArray[np.float16]]:
    """Each look's class token and n patches, [R, 1 + n, D], if they were stored.

    They may not fit in memory, and safetensors would copy them, so they are mapped.
    """
    with (file := shard / "encoded.safetensors").open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    looks = takewhile(bool, (header.get(look_name(variant, number)) for number in count()))
    return [
        np.memmap(file, np.float16, "r", start + look["data_offsets"][0], tuple(look["shape"]))
        for look in looks
    ]


def read_pooled(shards: Sequence[Path], variant: int, queries: NDArray[Any] | None) -> NDArray[Any]:
    """[R, F]. With `queries` [looks, D], each look's patches are weighted by their softmax."""
    if queries is None or not queries.any():
        return read_encoded(shards, "pooled", variant)

    def pool(look: NDArray[np.float16], query: NDArray[Any]) -> NDArray[Any]:
        patches = look[:, 1:].astype(np.float32)
        weights = softmax(np.einsum("rnd,d->rn", patches, query), axis=1)
        return np.hstack([look[:, 0], np.einsum("rn,rnd->rd", weights, patches)])

    pooled = [np.hstack([*map(pool, read_looks(shard, variant), queries)]) for shard in shards]
    return np.concatenate(pooled).astype(np.float16)


def read_variant(file: Path, variant: int) -> dict[str, NDArray[np.float32]]:
    """Of weights that are stacked by variant. Where there is only one, it serves all."""
    return {name: values[variant % len(values)] for name, values in load_file(file).items()}


def read_probe(folder: Path, variant: int) -> dict[str, NDArray[np.float32]]:
    """`weight` [C, F] and `bias` [C] and, if its method learns to pool, `queries`."""
    return read_variant(folder / "probe.safetensors", variant)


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
