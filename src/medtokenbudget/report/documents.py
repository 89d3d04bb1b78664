"""A study's tables, plots and page, as files."""

from pathlib import Path

from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.report.figures.clinical import reliability_plots, roc_curves
from medtokenbudget.report.figures.costs import accuracy_against_cost, frontier
from medtokenbudget.report.figures.examples import draw_examples, draw_regions
from medtokenbudget.report.figures.findings import draw_findings
from medtokenbudget.report.figures.latency import accuracy_against_latency
from medtokenbudget.report.figures.routing import overview, retention_curves
from medtokenbudget.report.figures.style import save
from medtokenbudget.report.html.gallery import Mistake, gallery
from medtokenbudget.report.html.page import render_page
from medtokenbudget.report.latex import render, render_table
from medtokenbudget.report.pictures import Pictures
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import scope_line
from medtokenbudget.report.summary import Summary
from medtokenbudget.report.tables import medtokenbudget, spatial_tome


def write_tables(out: Path, report: Report) -> None:
    """In LaTeX, with the report, and the document that holds them all."""
    texts = {}
    papers = [(results, medtokenbudget.TABLES) for results in report.routed]
    if report.within and report.within.merging:
        papers.append((report.within, spatial_tome.TABLES))
    for results, builders in papers:
        tables = results.sourced(build(results) for build in builders.values())
        for numeral, table in zip(builders, tables, strict=True):
            label = f"{numeral}-{results.protocol}"
            texts[f"table{label}.tex"] = render_table(table, label)

    numerals = {"routing_tables": medtokenbudget.TABLES, "merging_tables": spatial_tome.TABLES}
    texts["main.tex"] = render("main.tex", report=report, **numerals)
    texts["report.tex"] = render("report.tex", report=report, summary=Summary(report))
    for name, text in texts.items():
        (out / name).write_text(text, encoding="utf-8")


def write_plots(out: Path, report: Report) -> None:
    """The figures that need no images."""
    for results in report.routed:
        for number, draw in enumerate((overview, retention_curves), start=1):
            save(draw(results), out / f"figure{number}-{results.protocol}.pdf", results.source)
    if within := report.within:
        source = f"{within.source} {within.timed_on}"
        if within.merging:
            save(accuracy_against_cost(within), out / "figureS1-strict.pdf", source)
        if within.refitted:
            save(frontier(within), out / "figureE-strict.pdf", source)
    if found := report.recommendation:
        source = f"{found.scope(split='validation')} {found.timed_on} {report.main.caveats}"
        save(accuracy_against_latency(found), out / "figureL-strict.pdf", source)
    for results in [report.main, *report.external]:
        if len(results.roc):
            for letter, draw in {"R": roc_curves, "C": reliability_plots}.items():
                save(draw(results), out / f"figure{letter}-{results.protocol}.pdf", results.source)
    if findings := draw_findings(report):
        source = f"{scope_line(report.provenance, 'strict')} {report.main.caveats}"
        save(findings, out / "figureF-strict.svg", source)


def write_pictures(
    out: Path,
    report: Report,
    manifest: Path,
    masks: Path | None,
    runs: list[Run],
    mistakes: list[Mistake],
) -> None:
    """What shows the data set's images, and so stays out of git: the page, Figures 3 and S2."""
    shown = {r.protocol: Pictures(r, manifest, masks, runs) for r in report.protocols}
    for results in report.routed:
        figure = draw_examples(shown[results.protocol])
        save(figure, out / f"figure3-{results.protocol}.pdf", results.source)
    routed = max((results.protocol for results in report.routed), default=None)  # strict, if it ran
    galleries, regions = [gallery(shown[routed], after=True) if routed else None], None
    if within := report.within:
        galleries.append(gallery(shown[within.protocol], after=False))
        regions = draw_regions(shown[within.protocol]) if within.merging else None
    page = render_page(report, [*filter(None, galleries)], regions, mistakes)
    (out / "report.html").write_text(page, encoding="utf-8")
    if within and regions:
        save(regions, out / "figureS2-strict.pdf", within.source)
