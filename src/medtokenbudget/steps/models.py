"""Gather the models that DVC keeps."""

from html import escape
from pathlib import Path

from medtokenbudget.folders import Folder
from medtokenbudget.pipeline.publishing import mirror

_PAPER = Path("results/paper")


def run(studies: list[Folder], paper: bool) -> None:
    """The paper gets what any study has: models, artifacts and a page."""
    if not paper:
        return
    models = {
        Path(f"{study.name}-{file.parent.name}", file.name): file
        for study in studies
        for file in study.glob("models/*/*")
    }
    mirror(models, _PAPER / "models/.export.json")
    metrics = {Path(study.name, "metrics.json"): study / "metrics.json" for study in studies}
    mirror(metrics, _PAPER / "artifacts/.published.json")
    names = (escape(study.name) for study in studies)
    links = "".join(f'<li><a href="../{name}/report.html">{name}</a>\n' for name in names)
    (_PAPER / "report.html").write_text(
        f"<!doctype html><title>The paper</title><ul>\n{links}</ul>\n"
    )
