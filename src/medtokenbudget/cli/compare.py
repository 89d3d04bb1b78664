"""The command that tells whether a rerun matches."""

from pathlib import Path
from typing import Annotated

import typer

_FOLDER = typer.Argument(metavar="[DIR]", help="A project, or one results/<study>.")
_REVISION = typer.Option(metavar="REV", help="A commit, tag or branch.")


def compare(
    folder: Annotated[Path, _FOLDER] = Path(), against: Annotated[str, _REVISION] = "HEAD"
) -> None:
    """Whether the results at hand match those of a git revision."""
    from medtokenbudget.report import comparison  # here, so that help is quick

    lines, matches = comparison.compare(folder, against)
    typer.echo("\n".join(lines))
    if not matches:
        raise typer.Exit(1)
