"""Write report.html. It shows the data set's images, so it stays out of git."""

from pathlib import Path

from medtokenbudget.evaluation.merging import StoredCut
from medtokenbudget.evaluation.predictions import StoredRun
from medtokenbudget.report.gallery import merging_gallery, routing_gallery
from medtokenbudget.report.merging_figures import draw_regions
from medtokenbudget.report.page import render_page
from medtokenbudget.report.pictures import Pictures, Stored
from medtokenbudget.report.reproduction import load_report


def run(
    out: Path, files: dict[str, Path], stored: Stored, runs: list[StoredRun], cuts: list[StoredCut]
) -> None:
    """`runs` are the first seed's."""
    report, galleries, regions = load_report(files), [], None
    size = report.provenance["study"]["image_size"]
    if report.protocols:
        results = min(report.protocols, key=lambda own: own.protocol != "strict")
        own = [run for run in runs if run.protocol == results.protocol]
        galleries.append(routing_gallery(results, own, Pictures(stored, results.protocol, size)))
    if report.inside and cuts:
        pictures = Pictures(stored, "strict", size)
        galleries.append(merging_gallery(report.inside, cuts, pictures))
        regions = draw_regions(report.inside, cuts, pictures)
    page = render_page(report, [*filter(None, galleries)], regions)
    (out / "report.html").write_text(page, encoding="utf-8")
