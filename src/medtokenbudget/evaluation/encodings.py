"""Reading what `encode` stored, and classifying it. R images, F features, C classes."""

import json
from collections.abc import Iterator, Sequence
from itertools import count, cycle, takewhile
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


def read_epochs(probe: Path, seed: int, fold: int, keeps: list[float]) -> Iterator[dict[str, Any]]:
    """The training curve of each keep's classifier. Where there is only one, it serves all."""
    histories = json.loads((probe / "histories.json").read_bytes())
    for variant, (keep, history) in enumerate(zip(keeps, cycle(histories))):
        named: dict[str, Any] = {"seed": seed, "fold": fold, "budget": keep}
        if (queries := read_probe(probe, variant).get("queries")) is not None:
            named["pooling"] = "learned" if queries.any() else "mean"
        yield from (named | epoch for epoch in history)


def own_head_layer(outputs: Sequence[int | None]) -> dict[str, NDArray[np.float32]]:
    """Puts a head's logits in the classes' order. `outputs` has each class's, or None for zero."""
    logits = range(sum(output is not None for output in outputs))
    weight = np.array([[output == logit for logit in logits] for output in outputs], np.float32)
    return {"weight": weight, "bias": np.zeros(len(outputs), np.float32)}


def predict_encoded(
    shards: Sequence[Path], layers: list[list[dict[str, Any]]], rows: Any
) -> dict[str, NDArray[Any]]:
    """The fields of a prediction, each [variants, seeds, ...]. `layers` are laid out so too."""

    def stacked(field: str) -> NDArray[Any]:
        return np.stack([read_encoded(shards, field, index)[rows] for index in range(len(layers))])

    def probabilities(variant: int, layer: dict[str, Any]) -> NDArray[Any]:
        return classify(read_pooled(shards, variant, layer.get("queries"))[rows], layer)

    traces = {"owners", "attention"}.intersection(stored_fields(shards[0]))
    arrays = {field: stacked(field)[:, None] for field in traces}
    found = [[probabilities(i, layer) for layer in by_seed] for i, by_seed in enumerate(layers)]
    return arrays | {"gflops": stacked("gflops")[:, :1], "probabilities": np.array(found)}


def classify(pooled: NDArray[np.floating], layer: dict[str, NDArray[Any]]) -> NDArray[np.float32]:
    """Probabilities [R, C] of features [R, F]."""
    # einsum uses no BLAS, whose result may depend on the number of threads.
    logits = np.einsum("rf,cf->rc", pooled.astype(float), layer["weight"].astype(float))
    return softmax(logits + layer["bias"], axis=1).astype(np.float32)
