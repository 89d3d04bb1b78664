"""Draw Figures 3 and S2. They show the data set's images, so they stay out of git."""

from pathlib import Path

from matplotlib.figure import Figure

from medtokenbudget.evaluation.merging import StoredCut
from medtokenbudget.evaluation.predictions import StoredRun
from medtokenbudget.report.examples import Example, choose_examples, draw_examples
from medtokenbudget.report.figures import nothing_to_show
from medtokenbudget.report.merging_figures import draw_regions
from medtokenbudget.report.merging_results import load_merging_results
from medtokenbudget.report.pictures import Pictures, Stored
from medtokenbudget.report.results import Results, load_results
from medtokenbudget.report.style import save


def run(
    out: Path, files: dict[str, Path], stored: Stored, runs: list[StoredRun], cuts: list[StoredCut]
) -> None:
    """`runs` are the first seed's."""
    lats = {run.protocol: run for run in runs if run.method == "lats"}
    for results in load_results(files):
        figure = (
            _draw(results, lats[results.protocol], stored)
            if results.protocol in lats
            else nothing_to_show("No examples: this study does not run LATS.")
        )
        save(figure, out / f"figure3-{results.protocol}.pdf", results.source)
    if cuts and (inside := load_merging_results(files)):
        pictures = Pictures(stored, "strict", inside.provenance["study"]["image_size"])
        save(draw_regions(inside, cuts, pictures), out / "figureS2-strict.pdf", inside.source)


def _draw(results: Results, run: StoredRun, stored: Stored) -> Figure:
    patches = results.lesions["patches"].iloc[0]
    prediction = run.read(patches)[results.budget]
    kept, scores = prediction.kept, prediction.scores
    assert kept is not None
    assert scores is not None
    pictures = Pictures(stored, run.protocol, results.provenance["study"]["image_size"])
    examples = [
        Example(title, pictures.pixels(index), pictures.lesion(index), scores[index], kept[index])
        for title, index in choose_examples(kept, pictures.lesions(patches))
    ]
    return draw_examples(examples, results.label(run.method), results.budget)
