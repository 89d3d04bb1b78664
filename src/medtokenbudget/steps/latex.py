"""Write the LaTeX tables, the reproduction report and the quoted numbers."""

from pathlib import Path

from medtokenbudget.report.latex import render, render_table
from medtokenbudget.report.numbers import quoted_merging_numbers, quoted_numbers
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.summary import Summary
from medtokenbudget.report.tables import medtokenbudget, spatial_tome


def run(out: Path, files: list[Path], besides: list[Path]) -> None:
    report, texts = Report(files + besides), {}
    numbers = {results.protocol: quoted_numbers(results) for results in report.routed}
    protocols = list(numbers)
    papers = [(results, medtokenbudget.TABLES) for results in report.routed]
    if report.within and report.within.borrowing:
        numbers["merging"] = quoted_merging_numbers(report.within)
        papers.append((report.within, spatial_tome.TABLES))
    for results, builders in papers:
        tables = results.sourced(build(results) for build in builders.values())
        for numeral, table in zip(builders, tables, strict=True):
            label = f"{numeral}-{results.protocol}"
            texts[f"table{label}.tex"] = render_table(table, label)

    texts["numbers.tex"] = render("numbers.tex", numbers=numbers, protocols=protocols)
    texts["report.tex"] = render("report.tex", report=report, summary=Summary(report))
    for name, text in texts.items():
        (out / name).write_text(text, encoding="utf-8")
