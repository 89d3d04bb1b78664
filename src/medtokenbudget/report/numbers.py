"""The numbers that the paper's text quotes, by name."""

from medtokenbudget.evaluation.statistics import COMPARED
from medtokenbudget.report.latex import escape
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import count, interval, number
from medtokenbudget.report.tables.spatial_tome import standing


def quoted_numbers(results: Results) -> dict[str, str]:
    """Means over seeds at the headline budget, as LaTeX."""
    quoted = {
        "source": results.source,
        "split": results.split,
        "budget": f"{results.budget:g}",
        "seeds": str(len(results.seeds)),
        "patches": str(results.lesions["patches"].iloc[0]),
    }
    for subset in ("train", "train_masked", "reported", "reported_masked", "reported_seen"):
        quoted[subset] = count(results.counts[subset].sum())
    for method in results.ran("lats", "lats_mask_free", "random", "centre", "oracle", "no_pruning"):
        means = results.over_seeds(method, results.budget)
        quoted |= {f"{method}/{measure}": number(means[measure]) for measure in COMPARED}
    for against in results.ran("random", "tome_post", "centre"):
        for measure in ("accuracy", "macro_f1"):
            found = results.difference(against, results.budget, measure)
            quoted[f"lats-{against}/{measure}"] = number(found["mean"], sign="+")
            quoted[f"lats-{against}/{measure}/interval"] = interval(found)
    return {name: escape(text) for name, text in quoted.items()}


def quoted_merging_numbers(results: Results) -> dict[str, str]:
    vanilla = results.over_seeds(results.unreduced, 1.0)
    return {
        "source": escape(results.source),
        "vanilla/accuracy": escape(number(vanilla["accuracy"])),
        "vanilla/gflops": escape(number(vanilla["gflops"])),
        "against_tome": " ".join(_against_tome(results, keep) for keep in results.keeps),
    }


def _against_tome(results: Results, keep: float) -> str:
    gap = results.contrast("spatial_tome", "tome", keep, "accuracy")
    if gap.isna().all():
        return ""
    ours, theirs = (results.over_seeds(name, keep)["spread"] for name in ("spatial_tome", "tome"))
    figures = number(ours / theirs, 2), number(gap["mean"], sign="+"), interval(gap)
    ratio, points, ends = map(escape, figures)
    return (
        f"At keep {keep:g}, Spatial-ToMe's spread is {ratio} of ToMe's, and in accuracy "
        f"it is {standing(gap)}: {points} points, {ends}."
    )
