"""Carry out one job: `python -m medtokenbudget.pipeline.worker MARKER LOG`.

What to do is in MARKER.json, which `graph` wrote.
"""

import json
import logging
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import validate_call

from medtokenbudget import hardware
from medtokenbudget.errors import UserError
from medtokenbudget.messages import explain
from medtokenbudget.pipeline.code import fingerprint
from medtokenbudget.pipeline.publishing import Publication
from medtokenbudget.pipeline.store import Store, discard, lock

log = logging.getLogger("medtokenbudget")


def run_job(order: dict[str, Any]) -> None:
    store = Store(Path(order["store"]))
    with store.hold():
        for task in order.get("tasks", []):
            run_task(store, task, order["forced"])
        if "publication" in order:
            Publication(**order["publication"]).publish(store)


def run_task(store: Store, task: dict[str, Any], forced: bool = False) -> None:
    entry = Path(task["entry"])
    with lock(entry):  # another run that shares the store may be making the same entry
        if entry.exists() and not forced:
            return
        if asdict(fingerprint(*task["modules"])) != task["code"]:
            raise UserError("The source or a library changed during the run. Run again.")
        store.verify(map(Path, task["inputs"]))
        log.info("making %s/%s", entry.parent.name, entry.name)
        step = validate_call(import_module(task["modules"][0]).run)
        with store.building(entry, {"hardware": hardware.describe()}) as work:
            step(work, **task["arguments"])
            for path, content in task["watched"].items():
                if store.content(Path(path)) != content:
                    discard(work)
                    raise UserError(f"{path} changed during the run. Run again.")


def main(marker: str, log_file: str) -> None:
    form = logging.Formatter(f"[{Path(marker).name.rpartition('-')[0]}] %(message)s")
    for handler in (logging.StreamHandler(), logging.FileHandler(log_file, encoding="utf-8")):
        handler.setFormatter(form)
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = logging.raiseExceptions = False  # a full disk takes the log with it
    try:
        run_job(json.loads(Path(f"{marker}.json").read_bytes()))
    except (UserError, OSError) as error:
        log.error("%s", explain(error))
    except Exception:
        log.exception("The step failed unexpectedly.")
    else:
        return
    sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
