"""The command that chooses a model."""

import math
import os
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from medtokenbudget.errors import UserError

_STUDY = typer.Argument(metavar="[DIR]", help="A study's folder, or results/<study>.")
_LIMIT = typer.Option(min=0, help="The most milliseconds that one image may take.")


def recommend(
    folder: Annotated[Path, _STUDY] = Path(), max_ms: Annotated[float | None, _LIMIT] = None
) -> None:
    """The model to deploy, chosen on validation images."""
    from medtokenbudget.evaluation.provenance import read_provenance
    from medtokenbudget.report import recommendation  # here, so that help is quick
    from medtokenbudget.result_files import PROVENANCE

    results = recommendation.timed_study(folder)
    lines = [*recommendation.recommend(results, math.inf if max_ms is None else max_ms)]
    record, project = read_provenance(results / PROVENANCE), results.resolve().parent.parent
    if changed := ", ".join(_changed_data(project, record)):
        raise UserError(f"{changed} changed after {results} was made. {recommendation.REMEDY}")
    typer.echo("\n".join(lines))


def _changed_data(project: Path, record: dict[str, Any]) -> list[str]:
    """The study's own images, labels and masks that are at hand, but not as the run read them."""
    from medtokenbudget.pipeline import store

    sources = record["study"]["sources"] or {}
    given = [sources.get(key) or [] for key in ("images", "labels", "masks")]
    names = [name for entry in given for name in (entry if isinstance(entry, list) else [entry])]
    paths = {name: project / Path(name).expanduser() for name in names if name in record["inputs"]}
    with tempfile.TemporaryDirectory() as scratch:
        # A store in its usual place remembers checksums, so that no image is read again.
        store.open_store(
            known if os.access(known := project / ".store", os.W_OK) else Path(scratch)
        )
        found = {name: store.content(path) for name, path in paths.items() if path.exists()}
    return [name for name in found if found[name] != record["inputs"][name]]
