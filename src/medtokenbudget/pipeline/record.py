"""The code behind results, and notes on why a run will not keep the results that it finds."""

import logging
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import PROVENANCE, read_provenance
from medtokenbudget.pipeline.code import fingerprint
from medtokenbudget.pipeline.keys import Entry
from medtokenbudget.pipeline.settings import StudySettings

log = logging.getLogger(__name__)


def code_behind(result: Entry) -> dict[str, Any]:
    libraries = (item for entry in result.lineage for item in entry.code.libraries.items())
    code = {" ".join(entry.modules): entry.code.source for entry in result.lineage}
    return {"libraries": dict(sorted(libraries)), "code": code}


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


def note_other_making(folder: Path, settings: StudySettings) -> None:
    asked, used = settings.params.compute, settings.compute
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
