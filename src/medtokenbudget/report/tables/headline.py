"""What a run ends with."""

from collections import defaultdict

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import Table, number


def headline(results: Results) -> Table:
    """Methods go by their names, which are those of their exported models too."""
    shown = ("accuracy", "macro_f1", "retention", "gflops")
    measures = [name for name in shown if results.summary[name].notna().any()]
    groups = defaultdict(list)
    for method, spec in results.specs.items():
        found = results.over_seeds(method, budget := results.headline(method))
        cells = (number(found[name], MEASURES[name].decimals) for name in measures)
        groups[spec.after].append([method, f"{budget:g}", *cells])
    header = ["Method", "Budget", *(MEASURES[name].heading for name in measures)]
    caption = (
        f"Means over {len(results.seeds)} seed(s), in %. Methods after the backbone come first."
    )
    return Table(caption, header, [*groups.values()], source=results.source)
