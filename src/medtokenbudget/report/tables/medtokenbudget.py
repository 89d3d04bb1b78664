"""The paper's tables, by their numbers there, and one of our own."""

from collections.abc import Sequence

import pandas as pd

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.statistics import COMPARED, HEADLINE
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import MINUS, Best, Groups, Table, count, interval, number, spread
from medtokenbudget.report.tables.columns import by_method, mean_and_sd

MAIN_BUDGETS = (0.1, 0.2, 0.3, 0.5, 1.0)
SMALL_BUDGETS = (0.1, 0.3, 0.5)
BY_ROLE = (("baseline",), ("lats",), ("control", "related", "own"), ("ceiling",))

Figures = list[tuple[str, float, str]]  # a column's heading, budget and measure


def main_comparison(results: Results) -> Table:
    columns = _accuracies(results, MAIN_BUDGETS)
    columns.append((f"Retention, β = {results.budget:g}", results.budget, "retention"))
    groups = [results.after(*roles) for roles in BY_ROLE]
    return _single_run(results, "Accuracy by token budget β, and lesion retention", groups, columns)


def over_seeds(results: Results) -> Table:
    methods = results.ran("lats", "random", "tome_post")
    groups = [[(method, budget) for method in methods] for budget in results.evaluated((0.1, 0.3))]
    return _several_runs(results, "LATS, Random and Late ToMe, {}", groups, COMPARED)


def single_signals(results: Results) -> Table:
    methods = results.ran("lats", "attention_entropy", "norm", "local_contrast")
    columns = [(MEASURES[measure].heading, results.budget, measure) for measure in HEADLINE]
    caption = f"LATS against each of its signals alone, at β = {results.budget:g}"
    return _single_run(results, caption, [methods], columns)


def curriculum(results: Results) -> Table:
    caption = "Accuracy after training with the budget curriculum, and at a fixed budget"
    methods = results.ran("lats", "lats_fixed_budget")
    return _single_run(results, caption, [methods], _accuracies(results, MAIN_BUDGETS))


def class_counts(results: Results) -> Table:
    split = results.split.capitalize()
    names = [split, f"{split}, masked", "Training, masked"]
    counts = results.counts[["reported", "reported_masked", "train_masked"]].set_axis(names, axis=1)
    rows = [[name, *map(count, [*own, own.sum()])] for name, own in counts.items()]
    header = ["Images", *results.provenance["classes"], "All"]
    return Table("Images by class. Training masks are those shown to LATS.", header, [rows])


def lesion_sizes(results: Results) -> Table:
    sizes = results.lesions.iloc[0]
    quantiles = {"min": "Min", "q25": "Q1", "median": "Median", "q75": "Q3", "max": "Max"}
    rows = []
    for name, scale in (("Lesion patches", 1), ("Prevalence (%)", 100 / sizes["patches"])):
        *quartiles, mean, sd = scale * sizes[[*quantiles, "mean", "sd"]]
        rows.append([name, *map(number, quartiles), spread(mean, sd, decimals=1)])
    caption = f"Lesion size in {sizes['images']:,} masked images of {sizes['patches']} patches."
    header = ["", *quantiles.values(), "Mean ± sd"]
    return Table(caption, header, [rows] if sizes["images"] else [])


def all_budgets(results: Results) -> Table:
    groups = [results.after(*roles) for roles in BY_ROLE]
    columns = _accuracies(results, results.budgets)
    return _single_run(results, "Accuracy at every budget", groups, columns)


def all_budgets_without_masks(results: Results) -> Table:
    """The paper's Kvasir table. On data with masks, LATS is shown in its mask-free variant."""
    lats = "lats_mask_free" if results.counts["train_masked"].sum() else "lats"
    groups = [results.after("baseline"), results.ran(lats)]
    columns = _accuracies(results, results.budgets)
    return _single_run(results, "Accuracy at every budget, learned without masks", groups, columns)


def mask_free(results: Results) -> Table:
    budgets, measures = results.evaluated(SMALL_BUDGETS), [*HEADLINE, "precision", "enrichment"]
    groups = [[(method, budget) for budget in budgets] for method in results.ran("lats_mask_free")]
    caption = "LATS trained without masks, {} Enrichment is a ratio."
    return _several_runs(results, caption, groups, measures)


def paired_differences(results: Results) -> Table:
    def row(against: str, budget: float) -> list[str]:
        cells = [f"LATS {MINUS} {results.label(against)}", f"{budget:g}"]
        for found in (results.difference(against, budget, measure) for measure in HEADLINE):
            cells += [spread(found["mean"], found["sd"], sign="+"), interval(found)]
        return cells

    rivals = results.ran("random", "tome_post") if results.ran("lats") else []
    groups = [[row(against, b) for b in results.evaluated(SMALL_BUDGETS)] for against in rivals]
    header = ["", "β", *(cell for m in HEADLINE for cell in (MEASURES[m].heading, "95% CI"))]
    caption = (
        f"Differences in points, paired by seed: mean ± sd over {len(results.seeds)} seeds, "
        "with the t interval of the mean."
    )
    return Table(caption, header, groups, text_columns=2)


def all_methods(results: Results) -> Table:
    measures = [*COMPARED[:3], "auroc", "retention", "retention_of_oracle"]
    roles = (("baseline",), ("lats", "variant"), *BY_ROLE[2:])
    groups = [[(method, results.budget) for method in results.after(*own)] for own in roles]
    caption = "Every method and control, {} The oracle reads the mask."
    caption += " REDI with the true class reads the label." * len(results.ran("redi_oracle"))
    return _several_runs(results, caption, groups, measures)


TABLES = {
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


def _single_run(results: Results, caption: str, groups: list[list[str]], columns: Figures) -> Table:
    methods = [method for group in groups for method in group]
    unranked = [m for m in methods if m == "no_pruning" or m in results.after("ceiling")]
    rows = {method: [results.label(method)] for method in methods}
    for _, budget, measure in columns:
        found = {method: results.first_seed(method, budget)[measure] for method in methods}
        values = pd.Series(found, dtype=float)
        best = values.drop(unranked).max()
        for method, value in values.items():
            wins = method not in unranked and pd.notna(value) and number(value) == number(best)
            rows[method].append(Best(number(value)) if wins else number(value))
    aside = f", {' and '.join(map(results.label, unranked))} aside" if unranked else ""
    caption += f" (%, seed {results.seeds[0]}). The best is in bold{aside}."
    header = ["Method", *(heading for heading, _, _ in columns)]
    return Table(caption, header, [[rows[m] for m in group] for group in groups if columns])


def _several_runs(results: Results, caption: str, groups: Groups, measures: list[str]) -> Table:
    seeds = len(results.seeds)
    basis = f"in %: mean ± sd over {seeds} seeds." if seeds > 1 else "in %, for one seed."
    columns = [mean_and_sd(results, measure) for measure in measures]
    return by_method(results, caption.format(basis), columns, groups)


def _accuracies(results: Results, budgets: Sequence[float]) -> Figures:
    shown = enumerate(results.evaluated(budgets))
    return [(f"{b:g}" if index else f"β = {b:g}", b, "accuracy") for index, b in shown]
