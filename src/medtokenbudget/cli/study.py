"""The commands that run a study and check its results."""

import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from medtokenbudget.errors import UserError

SHOWN_DIFFERENCES = 50

_ARGUMENTS = typer.Argument(
    metavar="[DIR] ...", help="The study's folder, then Snakemake's arguments."
)
_RESULTS = typer.Argument(metavar="[DIR]", help="results/<study>, or a project for all of them.")
_LABELS = typer.Option(
    help="The study's label file: check the headline figures, without DVC's files."
)


def run(arguments: Annotated[list[str] | None, _ARGUMENTS] = None) -> None:
    """Run a study's workflow, and show its results."""
    arguments = list(arguments or [])
    folder = Path(arguments.pop(0) if arguments and not arguments[0].startswith("-") else ".")
    if not (folder / "params.yaml").exists():
        raise UserError(f"{folder} has no params.yaml. Start a study with `mtb init`.")
    command = [sys.executable, "-P", "-m", "snakemake", *arguments]
    raise typer.Exit(subprocess.run(command, cwd=folder, check=False).returncode)


def verify(
    folder: Annotated[Path, _RESULTS] = Path(), labels: Annotated[Path | None, _LABELS] = None
) -> None:
    """Recompute a study's figures from its predictions, and name any that differ."""
    from medtokenbudget.evaluation.provenance import PROVENANCE, find_results
    from medtokenbudget.pipeline import verification

    studies = [folder] if (folder / PROVENANCE).exists() else find_results(folder)
    if not studies:
        raise UserError(f"{folder} holds no study's results.")
    checked = failed = False
    for study in studies:
        try:
            found = verification.verify(study, labels)
        except verification.Unverifiable as reason:
            typer.echo(f"{study}: not checked. {reason}")
            continue
        differing = len(found.differences)
        typer.echo(f"{study}: {found.checked:,} figures from {found.basis}; {differing:,} differ.")
        for difference in found.differences[:SHOWN_DIFFERENCES]:
            typer.echo(f"  {difference}")
        checked, failed = True, failed or bool(differing)
    if failed or not checked:
        raise typer.Exit(1)
