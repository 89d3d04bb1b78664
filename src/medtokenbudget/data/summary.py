"""What `mtb inspect` counts."""

import pandas as pd

from medtokenbudget.data.splits import SPLITS


def class_counts(manifest: pd.DataFrame) -> pd.DataFrame:
    """Images and masked images per class and split, with a last row of totals."""
    columns: dict[str, pd.Series] = {}
    for split in SPLITS:
        if len(rows := manifest[manifest["split"] == split]):
            by_class = rows.groupby("label", observed=False)["has_mask"]
            columns |= {split: by_class.size(), f"{split} masks": by_class.sum()}
    counts = pd.DataFrame(columns)
    return pd.concat([counts, counts.sum().to_frame("all").T])


def leakage(manifest: pd.DataFrame) -> dict[str, tuple[int, int]]:
    """Per held-out split: the images whose lesion, patient or file is also in training, and all."""
    seen = manifest["group"].isin(manifest["group"][manifest["split"] == "train"])
    held_out = {split: seen[manifest["split"] == split] for split in SPLITS[1:]}
    return {split: (int(rows.sum()), len(rows)) for split, rows in held_out.items() if len(rows)}
