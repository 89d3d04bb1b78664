"""Stating the disk that jobs will need, and refusing to start without it."""

import logging
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

from rich.filesize import decimal

from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.keyed import CHECKPOINT, Keyed
from medtokenbudget.pipeline.keys import Entry
from medtokenbudget.pipeline.store import is_sealed

log = logging.getLogger(__name__)


class Space:
    def __init__(self, keyed: Keyed) -> None:
        self.keyed, self.store = keyed, keyed.store
        self._stated: set[Entry] = set()
        self._copied: set[Entry] = set()

    def check(self, study: str, entries: list[Entry], what: str) -> None:
        """For making `entries`, and for publishing the downloads that they come from."""
        apart = self.store.root.stat().st_dev != Path.cwd().stat().st_dev
        stored, copies = self._in_store(entries), self._copies(study, entries, apart)
        advice = "Free some, set `store`, or run `snakemake reclaim`."
        if apart or not stored:
            _require(stored, self.store.root, f"{what} need", advice)
            _require(copies, Path.cwd(), "Copies of the downloads need", "Free some.")
        else:
            need = f"{what}, with DVC's copies, need" if copies else f"{what} need"
            _require(stored + copies, self.store.root, need, advice)

    def _in_store(self, entries: Iterable[Entry]) -> int:
        due, waiting = set(), [*entries]
        while waiting:
            entry = waiting.pop()
            if entry not in due and (entry.step == CHECKPOINT or not is_sealed(entry.folder)):
                due.add(entry)
                waiting += entry.upstream
        size, scratch = 0, []
        for entry in due - self._stated:
            kept, passing = self._sizes(entry)
            size += max(0, kept - self.store.begun(entry.folder))
            scratch.append(passing)
        self._stated |= due
        return size + sum(sorted(scratch)[-(os.cpu_count() or 1) :])

    def _copies(self, study: str, entries: Iterable[Entry], apart: bool) -> int:
        """Publishing links a download if it can. DVC caches it, and replaces the link by a copy."""
        copies = 2 if os.environ.get("DVC_STAGE") else int(apart)
        downloads = {e for entry in entries for e in entry.lineage if e.step == "download"}
        size = 0
        for entry in downloads - self._copied:
            file = Path(entry.outputs[0])
            published = Path("results", study, "artifacts/download", entry.folder.name, file.name)
            if not published.exists() or (file.exists() and published.samefile(file)):
                size += copies * (file.stat().st_size if file.exists() else self._sizes(entry)[0])
        self._copied |= downloads
        return size

    def _sizes(self, entry: Entry) -> list[int]:
        given = SimpleNamespace(**entry.wildcards)
        return [size(given) if size else 0 for size in self.keyed.sizes[entry.patterns[0]]]


def _require(size: int, folder: Path, need: str, advice: str) -> None:
    if size:
        free = shutil.disk_usage(folder).free
        statement = f"{need} {decimal(size)} in {folder}; {decimal(free)} is free."
        if size > free:
            raise UserError(f"{statement} {advice}")
        log.warning(statement)
