"""The paper's tables, by their numbers there, and one of our own."""

from collections.abc import Callable, Sequence

import pandas as pd

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.statistics import COMPARED
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import MINUS, Best, Table, count, interval, number, spread

MAIN_BUDGETS = (0.1, 0.2, 0.3, 0.5, 1.0)
SMALL_BUDGETS = (0.1, 0.3, 0.5)
BY_ROLE = (("baseline",), ("lats",), ("control", "own"), ("ceiling",))

Column = tuple[str, float, str]  # heading, budget, measure


def main_comparison(results: Results) -> Table:
    columns = _accuracy_columns(results.evaluated(MAIN_BUDGETS))
    columns.append((f"Retention, {_beta(results.budget)}", results.budget, "retention"))
    groups = [results.after(*roles) for roles in BY_ROLE]
    caption = "Accuracy by token budget β, and lesion retention"
    return _single_run(results, caption, groups, columns)


def over_seeds(results: Results) -> Table:
    groups = [
        [
            _spread_row(results, method, budget, COMPARED)
            for method in results.ran("lats", "random", "tome_post")
        ]
        for budget in results.evaluated((0.1, 0.3))
    ]
    caption = f"LATS, Random and ToMe, {_seeds(results)}"
    return Table(caption, _spread_header(COMPARED), groups, text_columns=2)


def single_signals(results: Results) -> Table:
    methods = results.ran("lats", "attention_entropy", "norm", "local_contrast")
    columns = [
        (MEASURES[m].heading, results.budget, m) for m in ("accuracy", "macro_f1", "retention")
    ]
    caption = f"LATS against each of its signals alone, at {_beta(results.budget)}"
    return _single_run(results, caption, [methods], columns)


def curriculum(results: Results) -> Table:
    caption = "Accuracy after training with the budget curriculum, and at a fixed budget"
    columns = _accuracy_columns(results.evaluated(MAIN_BUDGETS))
    return _single_run(results, caption, [results.ran("lats", "lats_fixed_budget")], columns)


def class_counts(results: Results) -> Table:
    split = results.split.capitalize()
    subsets = {
        "reported": split,
        "reported_masked": f"{split}, masked",
        "train_masked": "Training, masked",
    }
    rows = [
        [name, *map(count, results.counts[subset]), count(results.counts[subset].sum())]
        for subset, name in subsets.items()
    ]
    header = ["Images", *results.provenance["classes"], "All"]
    return Table("Images by class. Training masks are those shown to LATS.", header, [rows])


def lesion_sizes(results: Results) -> Table:
    sizes = results.lesions.iloc[0]
    quantiles = {"min": "Min", "q25": "Q1", "median": "Median", "q75": "Q3", "max": "Max"}
    rows = [
        [
            name,
            *(number(scale * sizes[quantile]) for quantile in quantiles),
            spread(scale * sizes["mean"], scale * sizes["sd"], decimals=1),
        ]
        for name, scale in (("Lesion patches", 1), ("Prevalence (%)", 100 / sizes["patches"]))
    ]
    caption = (
        f"Lesion size in {count(sizes['images'])} masked images of {sizes['patches']} patches."
    )
    header = ["", *quantiles.values(), "Mean ± sd"]
    return Table(caption, header, [rows] if sizes["images"] else [])


def all_budgets(results: Results) -> Table:
    groups = [results.after(*roles) for roles in BY_ROLE]
    columns = _accuracy_columns(results.budgets)
    return _single_run(results, "Accuracy at every budget", groups, columns)


def all_budgets_without_masks(results: Results) -> Table:
    """The paper's Kvasir table. On data with masks, LATS is shown in its mask-free variant."""
    lats = "lats_mask_free" if results.counts["train_masked"].sum() else "lats"
    groups = [results.after("baseline"), results.ran(lats)]
    columns = _accuracy_columns(results.budgets)
    return _single_run(results, "Accuracy at every budget, learned without masks", groups, columns)


def mask_free(results: Results) -> Table:
    measures = ["accuracy", "macro_f1", "retention", "precision", "enrichment"]
    groups = [
        [_spread_row(results, method, b, measures) for b in results.evaluated(SMALL_BUDGETS)]
        for method in results.ran("lats_mask_free")
    ]
    caption = f"LATS trained without masks, {_seeds(results)} Enrichment is a ratio."
    return Table(caption, _spread_header(measures), groups, text_columns=2)


def paired_differences(results: Results) -> Table:
    measures = ("accuracy", "macro_f1", "retention")

    def row(against: str, budget: float) -> list[str]:
        cells = [f"LATS {MINUS} {results.label(against)}", f"{budget:g}"]
        for found in (results.difference(against, budget, measure) for measure in measures):
            cells.append(spread(found["mean"], found["sd"], sign="+"))
            cells.append(interval(found))
        return cells

    groups = [
        [row(against, budget) for budget in results.evaluated(SMALL_BUDGETS)]
        for against in results.ran("random", "tome_post")
        if results.ran("lats")
    ]
    header = ["", "β", *(cell for m in measures for cell in (MEASURES[m].heading, "95% CI"))]
    caption = (
        f"Differences in points, paired by seed: mean ± sd over {len(results.seeds)} seeds, "
        "with the t interval of the mean."
    )
    return Table(caption, header, groups, text_columns=2)


def all_methods(results: Results) -> Table:
    measures = [*COMPARED[:3], "auroc", "retention", "retention_of_oracle"]
    groups = [
        [_spread_row(results, method, results.budget, measures) for method in results.after(*roles)]
        for roles in (("baseline",), ("lats", "variant"), ("control", "own"), ("ceiling",))
    ]
    caption = f"Every method and control, {_seeds(results)} The oracle reads the mask."
    return Table(caption, _spread_header(measures), groups, text_columns=2)


TABLES: dict[str, Callable[[Results], Table]] = {
    "1": main_comparison,
    "2": over_seeds,
    "3": single_signals,
    "4": curriculum,
    "6": class_counts,
    "7": lesion_sizes,
    "8": all_budgets,
    "9": all_budgets_without_masks,
    "10": over_seeds,  # the paper repeats Table 2
    "11": mask_free,
    "12": paired_differences,
    "A": all_methods,
}


def _single_run(
    results: Results, caption: str, groups: list[list[str]], columns: list[Column]
) -> Table:
    methods = [method for group in groups for method in group]
    unranked = [m for m in methods if m == "no_pruning" or m in results.after("ceiling")]
    rows = {method: [results.label(method)] for method in methods}
    for _, budget, measure in columns:
        values = pd.Series(
            {m: results.first_seed(m, budget)[measure] for m in methods}, dtype=float
        )
        best = values.drop(unranked).max()
        for method, value in values.items():
            wins = method not in unranked and pd.notna(value) and number(value) == number(best)
            rows[method].append(Best(number(value)) if wins else number(value))
    aside = f", {' and '.join(map(results.label, unranked))} aside" if unranked else ""
    caption += f" (%, seed {results.seeds[0]}). The best is in bold{aside}."
    header = ["Method", *(heading for heading, _, _ in columns)]
    return Table(caption, header, [[rows[m] for m in group] for group in groups if columns])


def _accuracy_columns(budgets: Sequence[float]) -> list[Column]:
    return [(f"{b:g}" if index else _beta(b), b, "accuracy") for index, b in enumerate(budgets)]


def _spread_header(measures: Sequence[str]) -> list[str]:
    return ["Method", "β", *(MEASURES[measure].heading for measure in measures)]


def _spread_row(results: Results, method: str, budget: float, measures: Sequence[str]) -> list[str]:
    found = results.over_seeds(method, budget)
    cells = [spread(found[measure], found[f"{measure}_sd"]) for measure in measures]
    return [results.label(method), f"{budget:g}", *cells]


def _beta(budget: float) -> str:
    return f"β = {budget:g}"


def _seeds(results: Results) -> str:
    seeds = len(results.seeds)
    return f"in %: mean ± sd over {seeds} seeds." if seeds > 1 else "in %, for one seed."
