"""Apply every seed's linear classifier to one method's test images, at every `keep`."""

from pathlib import Path

import numpy as np

from medtokenbudget.data.targets import Targets
from medtokenbudget.evaluation.encodings import classify, own_head_layer, read_encoded, read_probe
from medtokenbudget.evaluation.predictions import Array, Run


def run(
    out: Path,
    encoded: list[Path],
    probes: list[Path] | None,
    own_head: list[int | None] | None,
    among: Path | None,
    keeps: list[float],
    run: Run,
) -> None:
    """Where `encoded` holds every image, `among` is the targets that say which are reported."""
    rows = Targets.load(among).reported if among else slice(None)

    def stacked(field: str) -> Array:
        return np.stack([read_encoded(encoded, field, index)[rows] for index in range(len(keeps))])

    def layers(variant: int) -> list[dict[str, Array]]:
        if own_head:  # nothing is fitted, so every seed agrees
            return [own_head_layer(own_head)] * len(run.seeds)
        return [read_probe(probe, variant) for probe in probes or []]

    arrays = {field: stacked(field)[:, None] for field in ("owners", "attention")}
    arrays["gflops"] = stacked("gflops")[:, :1]
    by_keep = enumerate(stacked("pooled"))
    found = [[classify(pooled, layer) for layer in layers(index)] for index, pooled in by_keep]
    run.write(out, keeps, arrays | {"probabilities": np.array(found)})
