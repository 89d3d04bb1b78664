"""Draw Figures 1 and 2 for each protocol."""

from pathlib import Path

from medtokenbudget.report.figures import overview, retention_curves
from medtokenbudget.report.results import load_results
from medtokenbudget.report.style import save


def run(out: Path, files: dict[str, Path]) -> None:
    for results in load_results(files):
        for number, draw in enumerate((overview, retention_curves), start=1):
            save(draw(results), out / f"figure{number}-{results.protocol}.pdf", results.source)
