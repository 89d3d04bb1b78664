"""The numbers that the paper's text quotes, by name."""

from medtokenbudget.evaluation.statistics import COMPARED
from medtokenbudget.report.latex import count, escape, interval, number
from medtokenbudget.report.merging_results import MergingResults
from medtokenbudget.report.merging_tables import standing
from medtokenbudget.report.results import Results


def quoted_numbers(results: Results) -> dict[str, str]:
    """Means over seeds at the headline budget, as LaTeX."""
    quoted = {
        "source": escape(results.source),
        "split": results.split,
        "budget": f"{results.budget:g}",
        "seeds": str(len(results.seeds)),
        "patches": str(results.lesions["patches"].iloc[0]),
    }
    for subset in ("train", "train_masked", "reported", "reported_masked", "reported_seen"):
        quoted[subset] = count(results.counts[subset].sum())
    for method in results.ran("lats", "lats_mask_free", "random", "centre", "oracle", "no_pruning"):
        for measure in COMPARED:
            quoted[f"{method}/{measure}"] = number(
                results.over_seeds(method, results.budget)[measure]
            )
    for against in results.ran("random", "tome_post", "centre"):
        for measure in ("accuracy", "macro_f1"):
            found = results.difference(against, results.budget, measure)
            quoted[f"lats-{against}/{measure}"] = number(found["mean"], sign="+")
            quoted[f"lats-{against}/{measure}/interval"] = interval(found["low"], found["high"])
    return quoted


def quoted_merging_numbers(results: MergingResults) -> dict[str, str]:
    vanilla = results.mean("vanilla", 1.0)
    return {
        "source": escape(results.source),
        "vanilla/accuracy": number(vanilla["accuracy"]),
        "vanilla/gflops": number(vanilla["gflops"]),
        "against_tome": " ".join(_against_tome(results, keep) for keep in results.keeps),
    }


def _against_tome(results: MergingResults, keep: float) -> str:
    gap = results.difference("spatial_tome", "tome", keep, "accuracy")
    if gap.isna().all():
        return ""
    ratio = results.mean("spatial_tome", keep)["spread"] / results.mean("tome", keep)["spread"]
    return (
        f"At keep {keep:g}, Spatial-ToMe's spread is {number(ratio, 2)} of ToMe's, and in accuracy "
        f"it is {standing(gap)}: {number(gap['mean'], sign='+')} points, "
        f"{interval(gap['low'], gap['high'])}."
    )
