"""The code behind results, and notes on why a run will not keep the results that it finds."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from medtokenbudget.config import Compute
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import PROVENANCE, read_provenance
from medtokenbudget.pipeline.code import fingerprint
from medtokenbudget.pipeline.keys import Entry, lineage

log = logging.getLogger(__name__)


def code_behind(results: Iterable[Entry]) -> dict[str, Any]:
    entries = lineage(results)
    return {
        "libraries": dict(sorted(item for e in entries for item in e.code.libraries.items())),
        "code": {" ".join(entry.modules): entry.code.source for entry in entries},
    }


def note_changed_code(folder: Path, record: dict[str, Any]) -> None:
    changed = set()
    for modules, source in record["code"].items():
        step, *method = modules.split(" ", 1)
        try:
            same = fingerprint(step, *method).source == source
        except UserError:  # the source is gone
            same = False
        if not same:
            changed.add(step.rpartition(".")[2])
    if changed:
        log.warning(
            "Note: code has changed since %s was made: %s.", folder, ", ".join(sorted(changed))
        )


def note_other_making(folder: Path, asked: Compute, used: dict[str, Any]) -> None:
    """`used` is what `asked` comes to on this machine."""
    try:
        record = read_provenance(folder / PROVENANCE)
    except (UserError, FileNotFoundError):  # the run replaces whatever is there
        return
    note_changed_code(folder, record)
    then, auto = record["compute"], [name for name, value in asked if value == "auto"]
    if differing := [name for name in auto if then[name] != used[name]]:
        log.warning(
            "Note: %s was made with %s, but `auto` means %s on this machine. So this run computes "
            "features and models again. To keep the others, stop it and set %s in params.yaml.",
            folder,
            *(" and ".join(own[name] for name in differing) for own in (then, used)),
            " and ".join(f"compute.{name} to {then[name]}" for name in differing),
        )
