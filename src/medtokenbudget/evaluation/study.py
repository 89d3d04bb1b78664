"""A study's result tables, from its runs' predictions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from operator import itemgetter

import pandas as pd

from medtokenbudget.evaluation import by_class, preservation
from medtokenbudget.evaluation.bootstrap import ESTIMATE, estimate
from medtokenbudget.evaluation.claims import BUDGET, SMALL_BUDGET
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.measures import AFTER, WITHIN, draws_of, measures_in
from medtokenbudget.evaluation.predictions import Array, Prediction, Run
from medtokenbudget.evaluation.truth import Record, Truth, class_counts, lesion_sizes
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.methods.priors import PRIORS, Setting, choose
from medtokenbudget.methods.spec import Spec

_RUN, _MEAN = ["protocol", "method", "seed", "budget"], ["protocol", "method", "budget"]
_DIFFERENCE = ["protocol", "method", "against", "budget", "measure", *ESTIMATE]
_COLUMNS = {
    AFTER: [*_RUN, *measures_in(AFTER)],
    WITHIN: [*_RUN, *measures_in(WITHIN)],
    "contrasts.csv": _DIFFERENCE,
    "merging_differences.csv": _DIFFERENCE,
    "strata.csv": [*_MEAN, "by", "level", "images", "retention"],
    "recall.csv": [*_MEAN, "class", "recall"],
    "leakage.csv": [*_MEAN, "class", "seen", "unseen", "recall_seen", "recall_unseen", *ESTIMATE],
}

Drawn = dict[float, dict[str, Floats]]  # one run's bootstrap, by budget and measure


def evaluate_study(
    runs: Sequence[Run], specs: Mapping[str, Spec], truths: dict[str, Truth], headline: float
) -> dict[str, pd.DataFrame]:
    """Tables by file name. The unreduced model's run comes before those that it is a rival of."""
    records: dict[str, list[Record]] = defaultdict(list)
    drawn: dict[str, dict[str, Drawn]] = defaultdict(dict)
    predicted = {p: {"protocol": p, "row": truth.rows} for p, truth in truths.items()}
    for run in runs:
        spec, predictions, truth = specs[run.name], run.read(), truths[run.protocol]
        if spec.role == "reference" and (attention := predictions[1].attention) is not None:
            truth.attention = attention[0]
        if not spec.traced:
            predictions = {budget: replace(p, owners=None) for budget, p in predictions.items()}
        file, shown = AFTER if spec.after else WITHIN, nearest(predictions, headline)
        for name, row in _rows(run, predictions, truth, file, shown):
            records[name].append({"protocol": run.protocol, "method": run.name} | row)
        if (probabilities := predictions[shown].probabilities) is not None:
            names = (f"{run.name}/{seed}" for seed in run.seeds)
            predicted[run.protocol] |= zip(names, probabilities.argmax(-1), strict=True)
        drawn[run.protocol][run.name] = {
            budget: draws_of(prediction, truth, file)
            for budget, prediction in predictions.items()
            if not spec.after or budget in (headline, BUDGET, SMALL_BUDGET)
        }
    for protocol, truth in truths.items():
        records["counts.csv"] += [{"protocol": protocol} | row for row in class_counts(truth)]
        records["lesions.csv"].append({"protocol": protocol} | lesion_sizes(truth))
        for method in drawn[protocol]:
            file = "contrasts.csv" if specs[method].after else "merging_differences.csv"
            rows = _differences(method, specs, drawn[protocol])
            records[file] += [{"protocol": protocol, "method": method} | row for row in rows]
    tables = {n: pd.DataFrame(records[n], columns=_COLUMNS.get(n)) for n in {*_COLUMNS, *records}}
    tables["predictions.csv"] = pd.concat(map(pd.DataFrame, predicted.values())).convert_dtypes()
    return tables


def priors_table(
    settings: Sequence[Setting], traces: Array | None, specs: Mapping[str, Spec]
) -> pd.DataFrame:
    """Each setting that was tried, with `traces` [settings, images, N], or else each one used."""
    used = {name: choose(settings, spec.priors) for name, spec in specs.items() if spec.priors}
    rows: list[Record] = []
    if traces is None:
        rows += [priors | {"used_by": name} for name, priors in used.items()]
    else:
        for tried, owners in zip(settings, traces, strict=True):
            users = " ".join(name for name in used if used[name].items() <= tried.items())
            rows.append({**tried, "spread": preservation.spread(owners).mean(), "used_by": users})
    return pd.DataFrame(rows, columns=[*PRIORS, "log_loss", "accuracy", "spread", "used_by"])


def _rows(
    run: Run, predictions: dict[float, Prediction], truth: Truth, file: str, shown: float
) -> Iterator[tuple[str, Record]]:
    """A run's rows, with the file that they belong in. `shown` is its headline budget."""
    measures, seeds = measures_in(file), len(run.seeds)
    values = {
        budget: {name: m.by_seed(prediction, truth, seeds) for name, m in measures.items()}
        for budget, prediction in predictions.items()
    }
    # metrics.csv is ordered by seed, and merging.csv by budget.
    order = sorted(product(values, range(seeds)), key=itemgetter(1 if file == AFTER else 0))
    for budget, index in order:
        row = {name: by_seed[index] for name, by_seed in values[budget].items()}
        yield file, {"seed": run.seeds[index], "budget": budget} | row
    for index, seed in enumerate(run.seeds):
        for row in by_class.clinical(predictions[shown], truth, index):
            yield "classes.csv", {"seed": seed, "budget": shown} | row
    for budget, prediction in predictions.items():
        for row in by_class.recall(prediction, truth):
            yield "recall.csv", {"budget": budget} | row
    for name, rows in {"strata.csv": by_class.strata, "leakage.csv": by_class.leakage}.items():
        for row in rows(predictions[shown], truth):
            yield name, {"budget": shown} | row


def _differences(
    method: str, specs: Mapping[str, Spec], drawn: dict[str, Drawn]
) -> Iterator[Record]:
    spec = specs[method]
    rivals = [name for name in drawn if specs[name].after] if spec.role == "lats" else spec.rivals
    rivals = [name for name in rivals if name in drawn and name != method]
    for (budget, ours), against in product(drawn[method].items(), rivals):
        theirs = drawn[against][1 if specs[against].role == "reference" else budget]
        for name in ours:
            if name in theirs and pd.notna((difference := ours[name] - theirs[name])[0]):
                yield {"against": against, "budget": budget, "measure": name} | estimate(difference)
