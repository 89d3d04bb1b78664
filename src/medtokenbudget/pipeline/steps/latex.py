"""Write the LaTeX tables and quoted numbers of each protocol."""

from pathlib import Path

from medtokenbudget.report.latex import escape, render
from medtokenbudget.report.numbers import quoted_numbers
from medtokenbudget.report.results import load_results
from medtokenbudget.report.tables import TABLES


def run(out: Path, files: dict[str, Path]) -> None:
    protocols = load_results(files)
    for results in protocols:
        for number, build in TABLES.items():
            table, label = build(results), f"{number}-{results.protocol}"
            groups = [group for group in table.groups if group]
            text = render(
                "table.tex", table=table, groups=groups, label=label, source=escape(results.source)
            )
            (out / f"table{label}.tex").write_text(text, encoding="utf-8")
    numbers = {results.protocol: quoted_numbers(results) for results in protocols}
    (out / "numbers.tex").write_text(render("numbers.tex", numbers=numbers), encoding="utf-8")
