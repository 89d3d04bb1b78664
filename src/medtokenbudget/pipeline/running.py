"""What a run checks before it publishes a study, and what it says when it has."""

import fcntl
import logging
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import IO

from rich.filesize import decimal

from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors
from medtokenbudget.pipeline.engine import Pending
from medtokenbudget.pipeline.keyed import CHECKPOINT, Files, Keyed, Wildcards
from medtokenbudget.pipeline.keys import Entry, inputs_in, lineage
from medtokenbudget.pipeline.publishing import STAGES, Publication
from medtokenbudget.pipeline.store import is_sealed, lock

log = logging.getLogger(__name__)


class Running:
    def __init__(self, keyed: Keyed, introduce: Callable[[str], None]) -> None:
        """`introduce` is called once for each study, before anything is planned."""
        self.keyed, self.store, self._introduce = keyed, keyed.store, introduce
        self._locks: dict[str, list[IO[str]]] = {}
        self._reports: dict[str, list[Entry]] = {}
        self._stated: set[Entry] = set()

    def claim(self, study: str) -> None:
        """Keep `reclaim` out, and any other run that would publish this study here."""
        if study in self._locks:
            return
        held = self._locks[study] = [self.store.hold()]
        try:
            if self.keyed.engine.executes:
                held.append(lock(Path(".snakemake", study), fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise UserError(f"Another run is making results/{study}. Wait for it to end.") from None

    def to_publish(self, files: Files, stages: list[str]) -> Callable[[Wildcards], list[str]]:
        """The input of a rule that publishes. With `report` among `stages`, it has outputs."""

        @plain_errors()
        def paths(wildcards: Wildcards) -> list[str]:
            if not self.keyed.engine.plans:
                return []
            study, current = wildcards.get("study", self.keyed.study), False
            if study not in self._locks:
                self.claim(study)
                self._introduce(study)
            try:
                found = inputs_in(files.find(SimpleNamespace(study=study)))
                entries = [given.entry for given in found if given.entry]
                self.store.verify(entry.folder for entry in lineage(entries) if entry.is_there)
                self._check_space(entries, "Features and training")
                if "report" in stages:
                    self._reports[study] = entries
                    current = self._is_published(study)
            except Pending:
                self._check_space([self.keyed.entry(CHECKPOINT, {"study": study})], "Downloads")
                raise
            finally:  # git and DVC replace published files, so their times must not decide
                if not current:
                    self.keyed.engine.force(Path("results", study, "provenance.json"))
            return files(wildcards)

        return paths

    @plain_errors()
    def conclude(self) -> None:
        """Print the headline figures of each study that is now published."""
        from medtokenbudget.report.results import load_results
        from medtokenbudget.report.tables.headline import headline

        for study in filter(self._is_published, self._reports):
            folder = Path("results", study).absolute()
            for results in load_results(
                file for file in folder.iterdir() if file.name != "speed.csv"
            ):
                headline(results).show()
            print(f"Report: {folder / 'report.html'}\nModels: {folder / 'models'}")

    def _is_published(self, study: str) -> bool:
        folders = [entry.folder for entry in self._reports[study]]
        publication = Publication(self.store, study, STAGES)
        return all(map(is_sealed, folders)) and publication.add(folders).is_current()

    def _check_space(self, entries: Iterable[Entry], what: str) -> None:
        due, waiting = set(), [*entries]
        while waiting:
            entry = waiting.pop()
            if entry not in due and (entry.step == CHECKPOINT or not is_sealed(entry.folder)):
                due.add(entry)
                waiting += entry.upstream
        size, scratch = 0, []
        for entry in due - self._stated:
            given = SimpleNamespace(**entry.wildcards)
            kept, passing = (f(given) if f else 0 for f in self.keyed.sizes[entry.patterns[0]])
            size += max(0, kept - self.store.begun(entry.folder))
            scratch.append(passing)
        self._stated |= due
        if size := size + sum(sorted(scratch)[-(os.cpu_count() or 1) :]):
            free = shutil.disk_usage(self.store.root).free
            statement = (
                f"{what} need {decimal(size)} in {self.store.root}; {decimal(free)} is free."
            )
            if size > free:
                raise UserError(f"{statement} Free some, set `store`, or run `snakemake reclaim`.")
            log.warning(statement)
