"""`mtb`, the command line."""

import io
import sys

import typer

from medtokenbudget.cli.commands import bench, init, inspect
from medtokenbudget.cli.compare import compare
from medtokenbudget.cli.models import evaluate, export, predict
from medtokenbudget.cli.recommend import recommend
from medtokenbudget.cli.run import run
from medtokenbudget.cli.verify import verify
from medtokenbudget.messages import plain_errors

app = typer.Typer(
    help="Study token budgets for Vision Transformers on medical images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _print_any_name() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack a class's letters
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


for command in (inspect, init, run, recommend, predict, evaluate, export, compare, verify, bench):
    settings = {"ignore_unknown_options": command is run}
    app.command(context_settings=settings)(plain_errors()(command))
