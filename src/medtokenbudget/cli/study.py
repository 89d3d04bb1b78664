"""The commands that run a study and check its results."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from medtokenbudget.errors import UserError

SHOWN_DIFFERENCES = 50
_PROGRESS = re.compile(r"(\d+) of (\d+) steps")
# Snakemake's account of its own workings, and the steps' of their progress, which is in logs/.
_ROUTINE = re.compile(
    r"Using |Assuming |Building DAG|Provided |Rules claiming|Select jobs|Execute \d|Touching |"
    r"Finished jobid|Updating checkpoint|DAG of jobs|Complete log|Config file|Job stats|\s*$|"
    r"\w+ +(\d+|count)$|[- ]+$|\[[\w :]+\d{4}\]$|\[.*\] (making|epoch) |\d+ jobs have|Rules with"
)
# Arguments with which Snakemake ends without bringing the results up to date.
_NO_RESULTS = re.compile(
    r"-[a-z]*n[a-z]*|-[UO]|--(dry-?run|dag|\w+graph|until|omit-from|list\S*|summary)|tables|reclaim"
)
_HEADLINE = {"accuracy": "accuracy", "macro_f1": "macro F1", "retention": "retention"}
_INSIDE = {"budget": "keep", "accuracy": "accuracy", "macro_f1": "macro F1", "gflops": "GFLOPs"}


def run(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DIR] ...", help="The study's folder, then Snakemake's arguments."),
    ] = None,
) -> None:
    """Run a study's workflow, and show its results."""
    import yaml

    arguments = list(arguments or [])
    folder = Path(arguments.pop(0) if arguments and not arguments[0].startswith("-") else ".")
    if not (folder / "params.yaml").exists():
        raise UserError(f"{folder} has no params.yaml. Start a study with `mtb init`.")
    command = [sys.executable, "-P", "-m", "snakemake", *arguments]
    if any(map(_NO_RESULTS.fullmatch, arguments)):
        raise typer.Exit(subprocess.run(command, cwd=folder, check=False).returncode)
    if code := _with_progress(command, folder):
        raise typer.Exit(code)
    chosen = [a.removeprefix("study=") for a in arguments if a.startswith("study=")]
    study = chosen[-1] if chosen else yaml.safe_load((folder / "params.yaml").read_bytes())["study"]
    if (results := folder / "results" / study).exists():
        _print_results(results)


def verify(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="results/<study>, or a project for all of them.")
    ] = Path(),
    labels: Annotated[
        Path | None,
        typer.Option(
            help="The study's label file: check the headline figures, without DVC's files."
        ),
    ] = None,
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


def _with_progress(command: list[str], folder: Path) -> int:
    """Returns the exit status."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with (
        subprocess.Popen(command, cwd=folder, text=True, errors="replace", **pipes) as process,  # type: ignore[call-overload]
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar = progress.add_task("Running", total=None)
        for line in map(str.rstrip, process.stdout):
            if steps := _PROGRESS.match(line):
                progress.update(bar, completed=int(steps[1]), total=int(steps[2]))
            if not (_ROUTINE.match(line) or (steps and console.is_terminal)):
                console.print(line)
    return process.returncode


def _print_results(results: Path) -> None:
    from medtokenbudget.evaluation.provenance import PROVENANCE, read_provenance
    from medtokenbudget.report.results import source_line

    record = read_provenance(results / PROVENANCE)
    headline = json.loads((results / "metrics.json").read_bytes())
    del headline["origin"]
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    for scope, methods in headline.items():
        inside = scope == "merging"
        columns = _INSIDE if inside else _HEADLINE
        table = Table("method", *columns.values(), box=box.SIMPLE_HEAD)
        for method, found in methods.items():
            table.add_row(
                method,
                *(f"{found[c]:.{2 if inside else 1}f}" if c in found else "" for c in columns),
            )
        where = (
            "Inside the backbone" if inside else f"At a budget of {record['params']['budget']:g}"
        )
        console.print(
            f"{where}, means over seeds. {source_line(record, 'strict' if inside else scope)}"
        )
        console.print(table)
    console.print(f"Report: {results / 'report.html'}\nModels: {results / 'models'}")
