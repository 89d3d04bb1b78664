"""The papers' claims, and the rule that judges them. The rule was fixed before any result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

LEVEL = 0.05
WORTHWHILE = 1.0  # points
BUDGET, SMALL_BUDGET = 0.3, 0.1
COMPARISON = ["method", "against", "budget", "measure"]
SUBJECT = "lats"  # of differences.csv, which is the first paper's Table 12
NOT_JUDGED = "not judged"
_SIGNALS = ("attention_entropy", "norm", "local_contrast")


@dataclass(frozen=True)
class Claim:
    """That `method` is ahead of every one of `against`."""

    text: str
    against: tuple[str, ...]
    measure: str = "macro_f1"
    budget: float = BUDGET
    method: str = "lats"
    paper: str = "MedTokenBudget"


CLAIMS = {
    "beats_baselines": Claim("LATS beats Random and ToMe", ("random", "tome_post")),
    "keeps_lesion": Claim("LATS keeps more of the lesion", ("random", *_SIGNALS), "retention"),
    "needs_masks": Claim("The gain needs masks", ("lats_mask_free",)),
    "beats_signals": Claim("LATS beats each single signal", _SIGNALS),
    "curriculum_helps": Claim(
        "The curriculum helps at small budgets", ("lats_fixed_budget",), budget=SMALL_BUDGET
    ),
    "improves_on_tome": Claim(
        "Spatial-ToMe improves on ToMe", ("tome",), method="spatial_tome", paper="Spatial-ToMe"
    ),
}


def judge_claims(contrasts: pd.DataFrame, synthetic: bool, masks_shown: bool) -> pd.DataFrame:
    """A row per comparison, with its claim's verdict. Only `strict` on real images gives one."""
    if not masks_shown:  # then LATS is mask-free too
        contrasts = contrasts[contrasts["against"] != "lats_mask_free"]
    parts = {name: _evidence(name, contrasts) for name in CLAIMS}
    reasons = {name: _why_not_judged(rows, synthetic) for name, rows in parts.items()}
    judged = [name for name in CLAIMS if not reasons[name]]
    # A claim holds only if all its comparisons do, so the weakest speaks for it.
    p = pd.Series({n: parts[n]["p"].where(parts[n]["mean"] > 0, 1).max() for n in judged})
    adjusted = p.astype(float).groupby(lambda name: CLAIMS[name].paper).transform(holm)
    return pd.concat(
        rows.assign(
            holm_p=adjusted.get(name, np.nan),
            verdict=NOT_JUDGED if reasons[name] else _verdict(adjusted[name], rows["high"].min()),
            reason=reasons[name],
        )
        for name, rows in parts.items()
    )


def holm(p: pd.Series) -> pd.Series:
    """Holm's adjusted p-values."""
    ascending = p.sort_values(kind="stable")
    return (ascending * np.arange(len(p), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _verdict(p: float, upper_end: float) -> str:
    if p < LEVEL:
        return "supported"
    return "not supported" if upper_end < WORTHWHILE else "inconclusive"


def _evidence(name: str, contrasts: pd.DataFrame) -> pd.DataFrame:
    """The claim's comparisons, under `strict` if that ran."""
    claim = CLAIMS[name]
    protocols = set(contrasts["protocol"][contrasts["method"] == claim.method])
    key = {"protocol": "paper" if protocols == {"paper"} else "strict"}
    key |= {column: getattr(claim, column) for column in COMPARISON}
    figures = dict.fromkeys(["budget", "mean", "low", "high", "p"], float)
    found = contrasts[[*key, "mean", "low", "high", "p"]].astype(figures)
    return pd.DataFrame({"claim": name} | key).merge(found, "left", list(key))


def _why_not_judged(rows: pd.DataFrame, synthetic: bool) -> str:
    if rows["mean"].isna().any():
        return "the study lacks a method, budget or masks that it needs"
    if synthetic:
        return "the images are synthetic"
    return "" if (rows["protocol"] == "strict").all() else "the strict protocol did not run"
