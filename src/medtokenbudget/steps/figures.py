"""Draw the figures that need no images."""

from pathlib import Path

from medtokenbudget.report.figures.clinical import reliability_plots, roc_curves
from medtokenbudget.report.figures.costs import accuracy_against_cost, frontier
from medtokenbudget.report.figures.findings import draw_findings
from medtokenbudget.report.figures.latency import accuracy_against_latency
from medtokenbudget.report.figures.routing import overview, retention_curves
from medtokenbudget.report.figures.style import save
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import scope_line


def run(out: Path, files: list[Path], besides: list[Path]) -> None:
    report = Report(files + besides)
    for results in report.routed:
        for number, draw in enumerate((overview, retention_curves), start=1):
            save(draw(results), out / f"figure{number}-{results.protocol}.pdf", results.source)
    if within := report.within:
        source = f"{within.source} {within.timed_on}"
        if within.borrowing:
            save(accuracy_against_cost(within), out / "figureS1-strict.pdf", source)
        if within.refitted:
            save(frontier(within), out / "figureE-strict.pdf", source)
    if report.frontier is not None:
        source = f"{report.frontier_scope()} {report.main.caveats}"
        save(accuracy_against_latency(report), out / "figureL-strict.pdf", source)
    for results in [report.main, *report.external]:
        if len(results.roc):
            for letter, draw in {"R": roc_curves, "C": reliability_plots}.items():
                save(draw(results), out / f"figure{letter}-{results.protocol}.pdf", results.source)
    if findings := draw_findings(report):
        source = f"{scope_line(report.provenance, 'strict')} {report.main.caveats}"
        save(findings, out / "figureF-strict.svg", source)
