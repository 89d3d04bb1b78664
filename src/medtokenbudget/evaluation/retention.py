"""How much of the lesion a selection keeps."""

import numpy as np
from numpy.typing import NDArray

from medtokenbudget.evaluation.classification import percent


def retention_metrics(kept: NDArray[np.bool_], lesion: NDArray[np.bool_]) -> dict[str, float]:
    """Pooled over the patches of [R, N] masked images. Enrichment is a ratio, the rest percent."""
    hits = (kept & lesion).sum()
    ceiling = np.minimum(kept.sum(1), lesion.sum(1)).sum()
    precision = percent(hits, kept.sum())
    return {
        "retention": float(percent(hits, lesion.sum())),
        "precision": float(precision),
        "enrichment": float(precision * percent(lesion.size, lesion.sum()) / 100**2),
        "retention_of_oracle": float(percent(hits, ceiling)),
    }
