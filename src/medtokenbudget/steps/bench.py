"""Put timings among their study's results, and into its tables and plots."""

from collections import defaultdict
from pathlib import Path

from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.publishing import copy
from medtokenbudget.steps.tables import redraw


def run(timings: list[Path] | None) -> None:
    """Each lies in work/<study>/<step>/."""
    if not timings:
        raise UserError("This study has no method inside the backbone, so it has no speed.csv.")
    by_study = defaultdict(list)
    for file in timings:
        by_study[Path("results", file.parents[1].name)].append(file)
    for results, files in by_study.items():
        for file in files:
            copy(file, results / file.name)
        redraw(results)
