"""The command that chooses a model."""

import math
from pathlib import Path
from typing import Annotated

import typer

_STUDY = typer.Argument(metavar="[DIR]", help="A study's folder, or results/<study>.")
_LIMIT = typer.Option(min=0, help="The most milliseconds that one image may take.")


def recommend(
    folder: Annotated[Path, _STUDY] = Path(), max_ms: Annotated[float | None, _LIMIT] = None
) -> None:
    """The model to deploy: the fastest within noise of the best on validation images."""
    from medtokenbudget.pipeline.deployment import checked_recommendation  # so that help is quick
    from medtokenbudget.report.outcome import advice

    found = checked_recommendation(folder, math.inf if max_ms is None else max_ms)
    typer.echo("\n".join(advice(*found)))
