"""`mtb run`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from medtokenbudget.errors import UserError

_ARGUMENTS = typer.Argument(
    metavar="[DIR] ...", help="The study's folder, then Snakemake's arguments."
)


def run(arguments: Annotated[list[str] | None, _ARGUMENTS] = None) -> None:
    """Run a study's workflow, and show its results."""
    arguments = list(arguments or [])
    folder = Path(arguments.pop(0) if arguments and not arguments[0].startswith("-") else ".")
    if not (folder / "params.yaml").exists():
        raise UserError(
            f"{folder.absolute()} has no params.yaml. "
            "Name the study's folder first, or start one with `mtb init`."
        )
    os.chdir(folder)
    # Snakemake takes this process's place, so that whatever ends the one ends the other.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *arguments])
