"""Write the LaTeX tables and quoted numbers."""

from pathlib import Path

from medtokenbudget.report.latex import Table, escape, render
from medtokenbudget.report.merging_results import load_merging_results
from medtokenbudget.report.merging_tables import SPATIAL_TOME_TABLES
from medtokenbudget.report.numbers import quoted_merging_numbers, quoted_numbers
from medtokenbudget.report.results import load_results
from medtokenbudget.report.tables import TABLES


def run(out: Path, files: dict[str, Path]) -> None:
    numbers = {}
    for results in load_results(files):
        numbers[results.protocol] = quoted_numbers(results)
        for number, build in TABLES.items():
            _write(out, f"{number}-{results.protocol}", build(results), results.source)
    protocols = list(numbers)
    if inside := load_merging_results(files):
        numbers["merging"] = quoted_merging_numbers(inside)
        for number, build_merging in SPATIAL_TOME_TABLES.items():
            _write(out, f"{number}-strict", build_merging(inside), inside.source)
    text = render("numbers.tex", numbers=numbers, protocols=protocols)
    (out / "numbers.tex").write_text(text, encoding="utf-8")


def _write(out: Path, label: str, table: Table, source: str) -> None:
    groups = [group for group in table.groups if group]
    text = render("table.tex", table=table, groups=groups, label=label, source=escape(source))
    (out / f"table{label}.tex").write_text(text, encoding="utf-8")
