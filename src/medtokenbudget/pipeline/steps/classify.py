"""Apply every seed's classifier to one method's test images at one `keep`."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from medtokenbudget.data.targets import Targets
from medtokenbudget.evaluation.encodings import classify, read_encoded


def run(out: Path, shards: list[Path], probes: list[Path], among: Path | None) -> None:
    """Writes `probabilities` [seeds, R, C], `owners` and `attention` [R, N], and `gflops`.

    Where the shards hold every image, `among` is the targets that say which are reported.
    """
    rows = Targets.load(among).reported if among else slice(None)
    pooled = read_encoded(shards, "pooled")[rows]
    arrays = {name: read_encoded(shards, name)[rows] for name in ("owners", "attention")}
    arrays["probabilities"] = np.stack([classify(pooled, probe) for probe in probes])
    arrays["gflops"] = read_encoded(shards[:1], "gflops")
    (out / "predictions.safetensors").write_bytes(save(arrays))
