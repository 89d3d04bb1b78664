"""The folder that a run owns: its lock, what it has planned with, and work/."""

import fcntl
import json
import os
import shutil
import signal
import threading
import uuid
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import IO, Any

from medtokenbudget.disk import lock, write_atomically
from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.fingerprints import digest
from medtokenbudget.privacy import keep_from_git

WORK = Path("work")
_PLAN = WORK / ".plan"
ALWAYS = str(_PLAN / "run")  # every run writes it anew, so a rule with this input always runs
_RUN = "MEDTOKENBUDGET_RUN"  # the same text, in the environment of the run and its jobs
IS_JOB = _RUN in os.environ
_LOCKED = Path(".snakemake/run")
_ALIVE = Path(".snakemake/alive")  # locked by the run alone
_held: list[IO[str]] = []


def open_for_run() -> None:
    """Called whenever the Snakefile is read: by a run, a dry run, or a job on a cluster."""
    if IS_JOB:
        join_run()
        return
    try:
        _held.append(lock(_LOCKED, fcntl.LOCK_EX | fcntl.LOCK_NB))
    except BlockingIOError:  # a dry run may go on; `begin_run` stops any other
        return
    _held.append(lock(_ALIVE))
    _discard_foreign_work()
    shutil.rmtree(_PLAN, ignore_errors=True)
    os.environ[_RUN] = uuid.uuid4().hex
    write_atomically(Path(ALWAYS), os.environ[_RUN])
    fcntl.flock(_held[0], fcntl.LOCK_SH)


def begin_run() -> None:
    if _RUN not in os.environ:
        raise UserError("Another run, or a job that outlived its run, is using this folder.")
    signal.signal(signal.SIGTERM, _stop)


def _stop(*_: object) -> None:
    """As Ctrl-C does. Snakemake would let its jobs finish first, which can take hours."""
    _held[1].close()
    raise KeyboardInterrupt


def join_run() -> None:
    """Each job holds the lock too. Unlike Snakemake's own, it ends however its holder ends."""
    _held.append(lock(_LOCKED, fcntl.LOCK_SH))
    if Path(ALWAYS).read_text() != os.environ.get(_RUN):
        raise UserError("Another run has begun since this job was submitted.")
    if "SLURM_JOB_ID" not in os.environ:  # Slurm's jobs are Slurm's to end
        threading.Thread(target=_end_with_run, daemon=True).start()


def _end_with_run() -> None:
    lock(_ALIVE, fcntl.LOCK_SH)
    os._exit(1)


def frozen(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its first answer holds for the whole run, also on a node that reads the Snakefile later."""

    @cache
    @wraps(function)
    def remembered(*arguments: str) -> Any:
        file = _PLAN / digest([function.__name__, arguments])
        if _RUN not in os.environ:
            return function(*arguments)
        if not file.exists():
            write_atomically(file, json.dumps(function(*arguments)))
        return json.loads(file.read_bytes())

    return remembered


def _discard_foreign_work() -> None:
    """Without its records Snakemake trusts any output, and a copy has meaningless times.

    So work/ is kept only beside the records that were made with it. What is costly is in the store.
    """
    marker, origin = Path(".snakemake/marker"), WORK / ".origin"
    if not (marker.exists() and Path(".snakemake/metadata").exists()):
        marker.touch()
    here = f"{marker.absolute()} {marker.stat().st_ctime_ns}"
    if origin.exists() and origin.read_text() == here:
        return
    if not origin.exists() and any(WORK.glob("*")):
        raise UserError(f"A run needs {WORK}/ for itself. Give your folder another name.")
    for folder in WORK.glob("[!.]*/"):
        shutil.rmtree(folder)
    write_atomically(origin, here)
    keep_from_git(WORK)
