"""Publish to results/ and paper/generated/."""

from pathlib import Path

from medtokenbudget.evaluation.checksums import vouch_for_run
from medtokenbudget.evaluation.provenance import UNFINISHED
from medtokenbudget.folders import Folder
from medtokenbudget.pipeline import publishing
from medtokenbudget.pipeline.publishing import ARTIFACTS, copy, files_in, mirror
from medtokenbudget.privacy import shield
from medtokenbudget.report.outcome import show_outcome


def run(
    evaluation: Path,
    files: list[Path],
    manifest: Path,
    backbone: Path,
    archived: list[Folder],
    exports: list[Path] | None,
    rendered: Path,
    study: str,
    has_paper: bool,
) -> None:
    results, paper = Path("results", study), Path("paper/generated", study)
    shield(results)
    shield(paper)
    (results / UNFINISHED).write_text("Run the study again to complete these files.\n")
    tables = files_in(evaluation) | {Path(file.name): file for file in files}

    artifacts = files_in(rendered / "probabilities", "results/probabilities")
    artifacts[Path("backbone/shape.json")] = backbone / "shape.json"
    for folder in [manifest, *archived]:
        artifacts |= files_in(folder, folder.relative_to(manifest.parent))
    for name in ("metrics.json", "summary.csv"):  # DVC compares only what git or its cache holds
        artifacts[Path("results", name)] = evaluation / name
    mirror(artifacts, results / ARTIFACTS)

    models = {name: file for job in exports or [] for name, file in files_in(job, job.name).items()}
    replaced = publishing.publish_models(models, results)
    for kind in ("latex", "figures", "pictures"):
        made = files_in(rendered / kind)
        if page := made.pop(Path("report.html"), None):
            copy(page, results / page.name)
        mirror(made, paper / f".{kind}.json")
    publishing.publish_tables(tables, results)
    vouch_for_run(results, [*map(str, tables)], models)
    (results / UNFINISHED).unlink()

    show_outcome(results, replaced, has_paper)
