"""Draw the figures that need no images."""

from pathlib import Path

from medtokenbudget.report.figures import overview, retention_curves
from medtokenbudget.report.merging_figures import accuracy_against_cost
from medtokenbudget.report.merging_results import load_merging_results
from medtokenbudget.report.results import load_results
from medtokenbudget.report.style import save


def run(out: Path, files: dict[str, Path]) -> None:
    for results in load_results(files):
        for number, draw in enumerate((overview, retention_curves), start=1):
            save(draw(results), out / f"figure{number}-{results.protocol}.pdf", results.source)
    if inside := load_merging_results(files):
        source = f"{inside.source} {inside.timed_on}"
        save(accuracy_against_cost(inside), out / "figureS1-strict.pdf", source)
