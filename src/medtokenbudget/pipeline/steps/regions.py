"""Draw the merged regions. They show the data set's images, so they stay out of git."""

import json
from pathlib import Path

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import decode, to_pixels
from medtokenbudget.evaluation.merging import StoredCut
from medtokenbudget.report.merging_figures import draw_regions
from medtokenbudget.report.merging_results import load_merging_results
from medtokenbudget.report.style import save

SHOWN = 4


def run(
    out: Path, files: dict[str, Path], cuts: list[StoredCut], images: Path, listing: Path
) -> None:
    """`cuts` share one `keep`. The first test images, which `listing` starts with, are shown."""
    results = load_merging_results(files)
    assert results
    size, source = results.provenance["study"]["image_size"], ImageFiles(images)
    listed = json.loads(listing.read_bytes())[:SHOWN]
    pixels = [to_pixels(decode(source, *image), size) for image in listed]
    traces = {results.label(cut.method): cut.read()["owners"] for cut in cuts}
    save(draw_regions(pixels, traces, cuts[0].keep), out / "figureS2-strict.pdf", results.source)
