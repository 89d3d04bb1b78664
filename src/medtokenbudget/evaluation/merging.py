"""The result tables of the methods inside the backbone. R test images, N patches, C classes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from medtokenbudget.evaluation import preservation
from medtokenbudget.evaluation.bootstrap import ESTIMATE, estimate
from medtokenbudget.evaluation.classification import Floats, Labels
from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.evaluation.provenance import headline_keep
from medtokenbudget.evaluation.study import Record, Truth, measure
from medtokenbudget.methods import EARLY, MATCHED, REFITTED

PROTOCOL = "strict"
PRESERVATION = ["spread", "connectedness", "attention_agreement", "salient_resolution"]
LESION = ["lesion_share", "lesion_purity"]
SCORES = ["accuracy", "macro_f1", "balanced_accuracy", "retention", "auroc", "gflops"]
MERGING_MEASURES = [*SCORES, *PRESERVATION, *LESION, "retention_of_oracle"]
PRIORS = ["sigma", "spatial_weight", "attention_weight", "attention_from"]


@dataclass(frozen=True)
class StoredCut:
    """One method's predictions at one `keep`, for every seed."""

    method: str
    keep: float
    folder: Path

    def read(self) -> dict[str, np.ndarray]:
        return load_file(self.folder / "predictions.safetensors")


@dataclass(frozen=True)
class StoredCuts:
    cuts: list[StoredCut]  # none, or `vanilla` first
    seeds: list[int]
    tuning: Path | None
    priors: dict[str, dict[str, float]]  # by method, where they were not tuned

    def predicted_classes(self, budget: float) -> dict[str, Labels]:
        """At the headline `keep`, by `method/seed`."""
        listed = pd.DataFrame([(c.method, c.keep) for c in self.cuts], columns=["method", "budget"])
        return {
            f"{cut.method}/{seed}": classes
            for cut in (self.cuts[index] for index in headline_rows(listed, budget).index)
            for seed, classes in zip(
                self.seeds, cut.read()["probabilities"].argmax(-1), strict=True
            )
        }


def headline_rows(metrics: pd.DataFrame, budget: float) -> pd.DataFrame:
    vanilla = metrics["method"] == "vanilla"
    keep = headline_keep(metrics["budget"][~vanilla], budget)
    return metrics[vanilla | (metrics["budget"] == keep)]


def evaluate_cuts(stored: StoredCuts, truth: Truth | None) -> dict[str, pd.DataFrame]:
    """Tables by file name; without any cut, only their headers."""
    metrics: list[Record] = []
    drawn: dict[tuple[str, float], dict[str, Floats]] = {}
    if truth and stored.cuts:
        unreduced, bootstrap = stored.cuts[0].read()["attention"], truth.bootstrap
        for cut in stored.cuts:
            arrays = cut.read()
            # A trace leaves out lats_early's coarse tokens, so its shares of tokens would mislead.
            by_image = {} if cut.method == EARLY else _by_image(arrays, unreduced, truth)
            means = {name: bootstrap.mean(values) for name, values in by_image.items()}
            drawn[cut.method, cut.keep] = truth.drawn_scores(arrays["probabilities"]) | means
            shared = {"protocol": PROTOCOL, "method": cut.method, "budget": cut.keep}
            shared |= {"gflops": float(arrays["gflops"][0])} | {k: v[0] for k, v in means.items()}
            held = arrays["owners"] >= 0
            kept = held if cut.method == "vanilla" or not held.all() else None
            for seed, probabilities in zip(stored.seeds, arrays["probabilities"], strict=True):
                prediction = Prediction(truth.targets.reported, probabilities, kept, None)
                metrics.append(shared | {"seed": seed} | measure(prediction, truth))
    name = ["protocol", "method", "seed", "budget"]
    pair = ["protocol", "method", "against", "budget", "measure", *ESTIMATE]
    tried = [*PRIORS, "log_loss", "accuracy", "spread", "used_by"]
    return {
        "merging.csv": pd.DataFrame(metrics, columns=[*name, *MERGING_MEASURES]),
        "merging_differences.csv": pd.DataFrame(_differences(drawn), columns=pair),
        "merging_priors.csv": pd.DataFrame(_priors(stored), columns=tried),
    }


def _priors(stored: StoredCuts) -> Iterator[Record]:
    """Each setting, its validation figures if it was tried, and the methods that use it."""
    for method, settings in stored.priors.items():
        yield settings | {"used_by": method}
    if stored.tuning:
        found = json.loads((stored.tuning / "trials.json").read_bytes())
        ran = dict.fromkeys(cut.method for cut in stored.cuts)
        for index, owners in enumerate(np.load(stored.tuning / "owners.npy")):
            users = " ".join(method for method in ran if found["chosen"].get(method) == index)
            spread = preservation.spread(owners).mean()
            yield found["trials"][index] | {"spread": spread, "used_by": users}


def _by_image(stored: dict[str, np.ndarray], unreduced: Floats, truth: Truth) -> dict[str, Floats]:
    """The measures that have a meaning for this method, each [R]."""
    owners, rows = stored["owners"], truth.targets.reported
    lesion, unknown = truth.lesion[rows], np.where(truth.targets.has_mask[rows], 0, np.nan)
    found = {"lesion_share": preservation.lesion_share(owners, lesion) + unknown}
    if (owners < 0).any():
        return found
    return found | {
        "spread": preservation.spread(owners),
        "connectedness": preservation.connectedness(owners),
        "attention_agreement": preservation.attention_agreement(stored["attention"], unreduced),
        "salient_resolution": preservation.salient_resolution(owners, unreduced),
        "lesion_purity": preservation.lesion_purity(owners, lesion) + unknown,
    }


def _differences(drawn: dict[tuple[str, float], dict[str, Floats]]) -> Iterator[Record]:
    for (method, keep), ours in drawn.items():
        # Only methods whose classifiers were fitted alike are set against each other.
        for against in ("vanilla", MATCHED if method in REFITTED else "tome"):
            theirs = drawn.get((against, 1.0 if against == "vanilla" else keep), {})
            pair = {"protocol": PROTOCOL, "method": method, "against": against, "budget": keep}
            for name in (m for m in MERGING_MEASURES if m in ours and m in theirs):
                difference = ours[name] - theirs[name]
                if method not in ("vanilla", against) and not np.isnan(difference[0]):
                    yield pair | {"measure": name} | estimate(difference)
