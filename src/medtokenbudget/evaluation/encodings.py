"""Reading what the `encode` step stored, and classifying it. R images, F features, C classes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import softmax


def read_encoded(shards: Sequence[Path], field: str) -> NDArray[Any]:
    return np.concatenate([load_file(shard / "encoded.safetensors")[field] for shard in shards])


def classify(pooled: NDArray[np.floating], probe: Path) -> NDArray[np.float32]:
    """Probabilities [R, C] of features [R, F]."""
    layer = load_file(probe / "probe.safetensors")
    # einsum uses no BLAS, whose result may depend on the number of threads.
    logits = np.einsum("rf,cf->rc", pooled.astype(float), layer["weight"].astype(float))
    return softmax(logits + layer["bias"], axis=1).astype(np.float32)
