"""The papers' claims and ours, and the rule that judges them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medtokenbudget.evaluation.contrasts import COMPARISON

LEVEL = 0.05
WORTHWHILE, MARGIN = 1.0, 3.0  # points: the least gain that counts, and the most among equals
BUDGET, SMALL_BUDGET, ZOOM_KEEP = 0.3, 0.1, 0.5
SUBJECT = "lats"  # of differences.csv, which is the first paper's Table 12
NOT_JUDGED, OURS = "not judged", "this project"
STILL_IMPROVING = "a run was still improving when it ended"
_TRAINING = ["seeds", "still_improving"]
_SIGNALS = ("attention_entropy", "norm", "local_contrast")
_ZOOM: dict[str, Any] = {"budget": ZOOM_KEEP, "method": "lats_zoom", "paper": OURS}


@dataclass(frozen=True)
class Claim:
    """That `method` is ahead of every one of `against`."""

    text: str
    against: tuple[str, ...]
    measure: str = "macro_f1"
    budget: float | None = None  # by default, the study's `claim_budget`
    method: str = "lats"
    paper: str = "MedTokenBudget"


CLAIMS = {
    "beats_baselines": Claim("LATS beats Random and Late ToMe", ("random", "tome_post")),
    "keeps_lesion": Claim("LATS keeps more of the lesion", ("random", *_SIGNALS), "retention"),
    "needs_masks": Claim("The gain needs masks", ("lats_mask_free",)),
    "beats_signals": Claim("LATS beats each single signal", _SIGNALS),
    "curriculum_helps": Claim(
        "The curriculum helps at small budgets", ("lats_fixed_budget",), budget=SMALL_BUDGET
    ),
    "improves_on_tome": Claim(
        "Spatial-ToMe improves on ToMe",
        ("tome",),
        "macro_f1",
        BUDGET,
        "spatial_tome",
        "Spatial-ToMe",
    ),
    "zoom_beats_unreduced": Claim(
        "Ours: Zoom LATS beats the unreduced model", ("vanilla",), **_ZOOM
    ),
    "zoom_beats_controls": Claim(
        "Ours: Zoom LATS beats both controls", ("downscale_refitted", "centre_zoom"), **_ZOOM
    ),
}


def judge_claims(
    contrasts: pd.DataFrame, synthetic: bool, masks_shown: bool, budget: float = BUDGET
) -> pd.DataFrame:
    """A row per comparison, with its claim's verdict. Only `strict` on real images gives one."""
    if not masks_shown:  # then LATS is mask-free too
        contrasts = contrasts[contrasts["against"] != "lats_mask_free"]
    parts = {name: _evidence(name, contrasts, budget) for name in CLAIMS}
    reasons = {name: _why_not_judged(rows, synthetic) for name, rows in parts.items()}
    judged = [name for name in CLAIMS if not reasons[name]]
    # A claim holds only if all its comparisons do, so the weakest speaks for it.
    p = pd.Series({n: parts[n]["p"].where(parts[n]["mean"] > 0, 1).max() for n in judged})
    adjusted = p.astype(float).groupby(lambda name: CLAIMS[name].paper).transform(holm)
    return pd.concat(
        rows.drop(columns=_TRAINING).assign(
            holm_p=adjusted.get(name, np.nan),
            verdict=NOT_JUDGED if reasons[name] else _verdict(adjusted[name], rows),
            reason=reasons[name],
        )
        for name, rows in parts.items()
    )


def holm(p: pd.Series) -> pd.Series:
    """Holm's adjusted p-values."""
    ascending = p.sort_values(kind="stable")
    return (ascending * np.arange(len(p), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _verdict(p: float, rows: pd.DataFrame) -> str:
    if p < LEVEL:
        return "supported"
    if (rows[["low", "high"]].abs() <= MARGIN).all(axis=None):
        return "equivalent"
    return "not supported" if rows["high"].min() < WORTHWHILE else "inconclusive"


def _evidence(name: str, contrasts: pd.DataFrame, budget: float) -> pd.DataFrame:
    """The claim's comparisons, under `strict` if that ran."""
    claim = CLAIMS[name]
    protocols = set(contrasts["protocol"][contrasts["method"] == claim.method])
    key: dict[str, Any] = {"protocol": "paper" if protocols == {"paper"} else "strict"}
    key |= {column: getattr(claim, column) for column in COMPARISON}
    key["budget"] = claim.budget or budget
    figures = ["mean", "low", "high", "p", *_TRAINING]
    found = contrasts.reindex(columns=[*key, *figures])
    found = found.astype(dict.fromkeys(["budget", *figures], float))
    return pd.DataFrame({"claim": name} | key).merge(found, "left", list(key))


def _why_not_judged(rows: pd.DataFrame, synthetic: bool) -> str:
    # As when both checkpoints are from before the curriculum began. Only then is an interval the
    # unseen group's alone, and so its own mirror image.
    alike = (rows["mean"] == 0) & (rows["low"] == -rows["high"])
    reasons = {
        "the study lacks a method, budget or masks that it needs": rows["mean"].isna().any(),
        "the images are synthetic": synthetic,
        "the strict protocol did not run": (rows["protocol"] != "strict").any(),
        STILL_IMPROVING: (rows["still_improving"] == 1).any(),
        "one seed cannot show the randomness of training": (rows["seeds"] == 1).any(),
        "its two sides predict alike for every image": alike.all(),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")
