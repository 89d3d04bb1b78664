"""The command that checks published results."""

from pathlib import Path
from typing import Annotated

import typer

from medtokenbudget.errors import UserError

SHOWN_DIFFERENCES = 50
_RESULTS = typer.Argument(metavar="[DIR]", help="results/<study>, or a project for all of them.")
_LABELS = typer.Option(
    metavar="FILE",
    help="A table, npz or zip of labels: check the intervals without DVC's files. Repeatable.",
)


def verify(
    folder: Annotated[Path, _RESULTS] = Path(), labels: Annotated[list[Path] | None, _LABELS] = None
) -> None:
    """Check every published file, recompute the figures, and name any that differ."""
    from medtokenbudget.evaluation import checksums, verification  # here, so that help is quick
    from medtokenbudget.evaluation.provenance import find_results
    from medtokenbudget.result_files import PROVENANCE

    studies = [folder] if (folder / PROVENANCE).exists() else find_results(folder)
    if not studies:
        raise UserError(f"{folder} holds no study's results.")
    checked = failed = False
    for study in studies:
        try:
            found = verification.verify(study, labels or [])
        except verification.Unverifiable as reason:
            typer.echo(f"{study}: not checked. {reason}")
            continue
        differing = len(found.differences)
        typer.echo(f"{study}: {found.checked:,} figures from {found.basis}; {differing:,} differ.")
        for difference in found.differences[:SHOWN_DIFFERENCES]:
            typer.echo(f"  {difference}")
        if found.unchecked:
            typer.echo(f"  Not checked, for lack of a checksum: {', '.join(found.unchecked)}.")
        checked, failed = True, failed or bool(differing)
    for fault in (faults := checksums.paper_faults(folder)):
        typer.echo(f"The paper: {fault}.")
    if failed or faults or not checked:
        raise typer.Exit(1)
