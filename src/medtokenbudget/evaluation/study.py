"""A study's result tables, from its runs' predictions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import pandas as pd

from medtokenbudget.data.manifest.parts import EXTERNAL
from medtokenbudget.evaluation import by_class, clinical, contrasts, curves, preservation
from medtokenbudget.evaluation.contrasts import Side, Sides
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.predictions import Array, Prediction, Run
from medtokenbudget.evaluation.probabilities import ReportedSet
from medtokenbudget.evaluation.subgroups import columns_of, strata, subgroups
from medtokenbudget.evaluation.tables import COLUMNS
from medtokenbudget.evaluation.truth import Record, Truth, class_counts, lesion_sizes
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.methods.priors import Setting, choose
from medtokenbudget.methods.spec import Spec


class Evaluation:
    """Takes one run after another: the unreduced model's before those that it is a rival of."""

    def __init__(
        self, truths: dict[str, Truth], headline: float, judged: set[float], explored: int | None
    ) -> None:
        """Differences after the backbone are taken at `headline` and the `judged` budgets.

        If every `explored`-th group served to design methods, they are also taken without those.
        """
        self.truths, self.headline, self.compared = truths, headline, {headline, *judged}
        self.unexplored = None
        if explored and "strict" in truths:
            self.unexplored = truths["strict"].without_every(explored)
        self.subgroups = {p: subgroups(truth, columns_of(truth)) for p, truth in truths.items()}
        self.records: dict[str, list[Record]] = defaultdict(list)
        self.specs: dict[str, Spec] = {}
        self.sides: dict[str, Sides] = defaultdict(dict)  # by protocol
        self.unexplored_sides: Sides = {}
        self.predicted = {p: {"protocol": p, "row": truth.rows} for p, truth in truths.items()}
        self.tested = {p: ReportedSet(t.rows, t.groups, t.folds, {}) for p, t in truths.items()}

    def add(self, run: Run, spec: Spec) -> None:
        self.specs[run.name], predictions, truth = spec, run.read(), self.truths[run.protocol]
        if spec.role == "reference" and (attention := predictions[1].attention) is not None:
            truth.attention = attention[0]
            if self.unexplored and run.protocol == "strict":
                self.unexplored.attention = attention[0]
        if not spec.traced:
            predictions = {budget: replace(p, owners=None) for budget, p in predictions.items()}
        shown = nearest(predictions, self.headline)
        outcomes = curves.outcomes(epochs := run.curves())
        unfinished = outcomes["budget"][outcomes["still_improving"].astype(bool)]

        def sides(truth: Truth) -> dict[float, Side]:
            flagged = (unfinished.isna().any() or b in set(unfinished) for b in predictions)
            return {
                budget: Side.of(prediction, truth, len(run.seeds), flag)
                for (budget, prediction), flag in zip(predictions.items(), flagged, strict=True)
                if not spec.after or budget in self.compared
            }

        self.sides[run.protocol][run.name] = own = sides(truth)
        if self.unexplored and run.protocol == "strict":
            self.unexplored_sides[run.name] = sides(self.unexplored)
        rows = [*_rows(run, spec, predictions, truth, shown)]
        by_subgroup = strata(predictions[shown], self.subgroups[run.protocol])
        rows += [("strata.csv", {"budget": shown} | row) for row in by_subgroup]
        if (probabilities := predictions[shown].probabilities) is not None:
            names = (f"{run.name}/{seed}" for seed in run.seeds)
            self.predicted[run.protocol] |= zip(names, probabilities.argmax(-1), strict=True)
            self.tested[run.protocol].probabilities[run.name] = probabilities
            rows += _clinical_rows(probabilities, own[shown], truth, shown)
        if not (spec.classifier or run.protocol.startswith(EXTERNAL)):  # or they would repeat
            rows += [("curves.csv", row) for row in epochs.to_dict("records")]
            rows += [("training.csv", row) for row in outcomes.to_dict("records")]
        for name, row in rows:
            self.records[name].append({"protocol": run.protocol, "method": run.name} | row)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By file name."""
        records = defaultdict(list, {name: [*rows] for name, rows in self.records.items()})
        for protocol, truth in self.truths.items():
            named = {"protocol": protocol}
            records["counts.csv"] += [named | row for row in class_counts(truth)]
            records["lesions.csv"].append(named | lesion_sizes(truth))
            rows = contrasts.differences(self.sides[protocol], self.specs, truth)
            records["contrasts.csv"] += [named | row for row in rows]
        if self.unexplored:
            rows = contrasts.differences(self.unexplored_sides, self.specs, self.unexplored)
            records["unexplored.csv"] = [{"protocol": "strict"} | row for row in rows]
        names = {*COLUMNS, *records} - {"differences.csv"}  # which is made from these
        tables = {name: pd.DataFrame(records[name], columns=COLUMNS.get(name)) for name in names}
        predicted = pd.concat(map(pd.DataFrame, self.predicted.values())).convert_dtypes()
        return tables | {"predictions.csv": predicted}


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
    return pd.DataFrame(rows, columns=COLUMNS["merging_priors.csv"])


def _rows(
    run: Run, spec: Spec, predictions: dict[float, Prediction], truth: Truth, shown: float
) -> Iterator[tuple[str, Record]]:
    """A run's rows, with the file that they belong in. `shown` is its headline budget."""
    # What a look keeps is an area of its own choosing, which no budget bounds.
    measures = [name for name in MEASURES if not (spec.looks and name == "retention_of_oracle")]
    values = {
        budget: {name: MEASURES[name].by_seed(found, truth, len(run.seeds)) for name in measures}
        for budget, found in predictions.items()
    }
    for (index, seed), budget in product(enumerate(run.seeds), values):
        row = {name: by_seed[index] for name, by_seed in values[budget].items()}
        yield "metrics.csv", {"seed": seed, "budget": budget, "stage": spec.stage} | row
    for index, seed in enumerate(run.seeds):
        for row in by_class.of_seed(predictions[shown], truth, index):
            yield "classes.csv", {"seed": seed, "budget": shown} | row
    for budget, prediction in predictions.items():
        for row in by_class.recall(prediction, truth):
            yield "recall.csv", {"budget": budget} | row
    for row in by_class.leakage(predictions[shown], truth):
        yield "leakage.csv", {"budget": shown} | row


def _clinical_rows(
    probabilities: Array, side: Side, truth: Truth, budget: float
) -> Iterator[tuple[str, Record]]:
    overall = {n: own for n, own in side.drawn.items() if MEASURES[n].reads == "probabilities"}
    found = {
        "intervals.csv": clinical.intervals(probabilities, overall, truth),
        "roc.csv": clinical.roc(probabilities, truth),
        "reliability.csv": clinical.reliability(probabilities, truth),
    }
    return ((name, {"budget": budget} | row) for name, rows in found.items() for row in rows)
