"""Draw the figures that need no images."""

from pathlib import Path

from medtokenbudget.report.early import frontier
from medtokenbudget.report.figures import overview, retention_curves
from medtokenbudget.report.findings import draw_findings
from medtokenbudget.report.merging_figures import accuracy_against_cost
from medtokenbudget.report.reproduction import load_report
from medtokenbudget.report.results import source_line
from medtokenbudget.report.style import as_svg, save, with_source


def run(out: Path, files: dict[str, Path]) -> None:
    report = load_report(files)
    for results in report.protocols:
        for number, draw in enumerate((overview, retention_curves), start=1):
            save(draw(results), out / f"figure{number}-{results.protocol}.pdf", results.source)
    if inside := report.inside:
        source = f"{inside.source} {inside.timed_on}"
        if inside.methods:
            save(accuracy_against_cost(inside), out / "figureS1-strict.pdf", source)
        if inside.refitted:
            save(frontier(inside), out / "figureE-strict.pdf", source)
    if findings := draw_findings(report):
        source = source_line(report.provenance, "strict")
        (out / "figureF-strict.svg").write_bytes(as_svg(with_source(findings, source)))
