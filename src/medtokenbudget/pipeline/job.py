"""Calls a step with its rule's named inputs and settings. It sees nothing else."""

import fcntl
import gc
import logging
import os
import resource
import shutil
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ConfigDict, validate_call

from medtokenbudget import hardware
from medtokenbudget.disk import lock
from medtokenbudget.errors import UserError
from medtokenbudget.messages import CARD_FULL, Terminal, explain
from medtokenbudget.pipeline import store
from medtokenbudget.pipeline.fingerprints import digest, fingerprint
from medtokenbudget.pipeline.workspace import join_run
from medtokenbudget.project import locate

log = logging.getLogger("medtokenbudget")


def run(snakemake: Any, step: str = "", **settings: Any) -> NoReturn:
    """A script that names the `step` and its `settings` keeps them out of the cache's key."""
    file = Path(snakemake.log[0])
    terminal = Terminal(" ".join(dict.fromkeys([snakemake.rule, file.stem])))
    log.handlers = [terminal, logging.FileHandler(file, "w", encoding="utf-8")]
    log.setLevel(logging.DEBUG)
    log.propagate = logging.raiseExceptions = False  # a full disk takes the log with it
    # With 100 classes, pandas advises on the speed of tables that take no time.
    warnings.filterwarnings("ignore", "DataFrame is highly fragmented")
    started, status = time.monotonic(), 1
    try:
        _carry_out(snakemake, step, settings)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        log.debug("Done in %.1f s, with at most %d MB.", time.monotonic() - started, peak)
        status = 0
    except (UserError, OSError) as error:
        log.error("%s", explain(error))
    except Exception as error:
        if type(error).__name__ == "OutOfMemoryError":  # torch's, which only a step may import
            log.debug("%s", error)
            log.error("%s", CARD_FULL.format(rule=snakemake.rule))
        else:
            log.exception("The step failed unexpectedly.")
    sys.stdout.flush()
    os._exit(status)  # all is on disk, and unloading torch takes half a second


def _carry_out(snakemake: Any, step: str, settings: dict[str, Any]) -> None:
    join_run()
    params = dict(snakemake.params.items())
    # Snakemake compares params without their names: it would miss a=1, b=2, c=1 becoming 1, 2, 2.
    if len(bare := [name for name in params if not isinstance(params[name], dict)]) > 1:
        raise UserError(f"Snakemake cannot tell {bare} apart. Put them in `settings=dict(...)`.")
    code, watched = params.pop("code", {}), params.pop("watch", {})
    params.pop("identity", None)  # of a download
    inputs = [Path(file) for file in snakemake.input]
    read = {f if f.is_dir() else f.parent for f in inputs if f.name != store.RECEIPT}
    for folder in sorted(folder for folder in read if (folder / store.RECEIPT).exists()):
        store.refuse_damage(folder)

    gc.disable()  # a third of importing torch is spent looking for garbage
    function = import_module(f"medtokenbudget.steps.{step or code['step']}").run
    gc.freeze()
    gc.enable()
    if code and fingerprint(code["step"], *code["methods"]) != code:
        raise UserError("The source or a library changed after this run began. Run again.")
    named = {name: files or None for name, files in snakemake.input.items()}
    arguments = _grouped(function, named | params.pop("settings", {}) | params | settings)
    call = validate_call(config=ConfigDict(extra="forbid"))(function)

    def make(out: Path) -> None:
        log.debug("Started.")
        call(out, **arguments)
        if changed := [path for path in watched if store.content(locate(path)) != watched[path]]:
            shutil.rmtree(out)
            raise UserError(f"{changed[0]} changed after this run began. Run again.")
        store.write_receipt(out, {"code": code, "hardware": hardware.describe()})

    outputs = [Path(file) for file in snakemake.output]
    if any(file.name == store.RECEIPT for file in outputs):
        # By content, since neither the place of an input nor its time bears on the result.
        contents = [store.content(file) for file in inputs]
        _resumably(make, digest([dict(snakemake.params.items()), contents]), outputs)
    elif snakemake.output.get("folder"):
        outputs[0].mkdir()
        make(outputs[0])
    else:
        call(**arguments)


def _grouped(function: Callable[..., None], given: dict[str, Any]) -> dict[str, Any]:
    """A parameter that is a dataclass, and that the rule does not name, takes its fields' names."""
    parameters = signature(function).parameters
    groups = {
        name: {field.name: given[field.name] for field in fields(kind) if field.name in given}
        for name, parameter in parameters.items()
        if name not in given and is_dataclass(kind := parameter.annotation)
    }
    taken = {name for group in groups.values() for name in group}
    if unknown := ", ".join(sorted(given.keys() - taken - parameters.keys())):
        raise UserError(f"The rule gives {unknown}, which {function.__module__} does not take.")
    return groups | {name: value for name, value in given.items() if name in parameters}


def _resumably(make: Callable[[Path], None], key: str, outputs: list[Path]) -> None:
    """In a folder that outlives a kill. Of two equal jobs at once, one takes the other's result."""
    scratch = store.cache_folder() / "unfinished" / key
    with lock(scratch.with_suffix(".wanted"), fcntl.LOCK_SH) as wanted, lock(scratch):
        scratch.mkdir(exist_ok=True)
        if not all((scratch / file.name).exists() for file in outputs):
            make(scratch)
        try:
            fcntl.flock(wanted, fcntl.LOCK_EX | fcntl.LOCK_NB)
            alone = True
        except BlockingIOError:
            alone = False
        for file in reversed(outputs):  # the receipt first, without which the rest is unfinished
            file.unlink(missing_ok=True)
            (shutil.move if alone else shutil.copyfile)(scratch / file.name, file)
        if alone:
            shutil.rmtree(scratch)
