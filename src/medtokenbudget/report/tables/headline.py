"""What a run ends with."""

from medtokenbudget.evaluation.statistics import HEADLINE
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import Column, Table
from medtokenbudget.report.tables.columns import mean


def headline(results: Results) -> Table:
    """Methods go by their names, which are those of their exported models too."""
    columns: list[Column] = [("Method", lambda name, _: name), ("Budget", lambda _, b: f"{b:g}")]
    columns += [mean(results, m) for m in (*HEADLINE, "gflops") if results.summary[m].notna().any()]
    caption = f"Means over {len(results.seeds)} seed(s), in %. {results.source}"
    return Table.of(caption, columns, results.by_stage())
