"""Make what shows the data set's images, and so stays out of git: the page, Figures 3 and S2."""

from pathlib import Path

from medtokenbudget.data.listings import read_listing
from medtokenbudget.evaluation.predictions import find_runs
from medtokenbudget.folders import Folder
from medtokenbudget.report.figures.examples import draw_examples, draw_regions
from medtokenbudget.report.figures.style import save
from medtokenbudget.report.html.gallery import gallery
from medtokenbudget.report.html.page import render_page
from medtokenbudget.report.pictures import Pictures
from medtokenbudget.report.reproduction import Report


def run(
    out: Path,
    files: list[Path],
    besides: list[Path],
    manifest: Path,
    masks: Folder | None,
    predictions: list[Folder],
) -> None:
    report, runs = Report(files + besides), find_runs(predictions)
    images, _ = read_listing(manifest / "all-0000.json")
    shown = {r.protocol: Pictures(r, images, manifest, masks, runs) for r in report.protocols}
    for results in report.routed:
        figure = draw_examples(shown[results.protocol])
        save(figure, out / f"figure3-{results.protocol}.pdf", results.source)
    routed = max((results.protocol for results in report.routed), default=None)  # strict, if it ran
    galleries, regions = [gallery(shown[routed], after=True) if routed else None], None
    if within := report.within:
        galleries.append(gallery(shown[within.protocol], after=False))
        regions = draw_regions(shown[within.protocol])
    page = render_page(report, [*filter(None, galleries)], regions)
    (out / "report.html").write_text(page, encoding="utf-8")
    if within and regions:
        save(regions, out / "figureS2-strict.pdf", within.source)
