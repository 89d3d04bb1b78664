"""Write the LaTeX tables, the reproduction report and the quoted numbers."""

from pathlib import Path

from medtokenbudget.report.latex import escape, render, render_table
from medtokenbudget.report.merging_tables import SPATIAL_TOME_TABLES, prior_search
from medtokenbudget.report.numbers import quoted_merging_numbers, quoted_numbers
from medtokenbudget.report.reproduction import Report, load_report
from medtokenbudget.report.results import source_line
from medtokenbudget.report.tables import TABLES
from medtokenbudget.report.verdicts import RULE


def run(out: Path, files: dict[str, Path]) -> None:
    report, tables = load_report(files), {}
    numbers = {results.protocol: quoted_numbers(results) for results in report.protocols}
    protocols = list(numbers)
    for results in report.protocols:
        for number, build in TABLES.items():
            tables[f"{number}-{results.protocol}"] = build(results), results.source
    if (inside := report.inside) and inside.methods:
        numbers["merging"] = quoted_merging_numbers(inside)
        for number, build_inside in SPATIAL_TOME_TABLES.items():
            split = "validation" if build_inside is prior_search else None
            source = source_line(inside.provenance, "strict", split)
            tables[f"{number}-strict"] = build_inside(inside), source

    texts = {f"table{label}.tex": render_table(*table, label) for label, table in tables.items()}
    texts["numbers.tex"] = render("numbers.tex", numbers=numbers, protocols=protocols)
    texts["report.tex"] = _render_report(report)
    for name, text in texts.items():
        (out / name).write_text(text, encoding="utf-8")


def _render_report(report: Report) -> str:
    sections = [
        (section, [render_table(grid.as_latex(), grid.source) for grid in section.grids])
        for section in report.sections
    ]
    return render("report.tex", rule=escape(RULE), verdicts=report.verdicts, sections=sections)
