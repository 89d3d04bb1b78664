"""What a run checks before it publishes a study, and what it says when it has."""

import fcntl
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import IO

from rich.filesize import decimal

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import PROVENANCE, REPORTED_TABLES, find_results
from medtokenbudget.messages import plain_errors
from medtokenbudget.pipeline.dvc import refuse_undeclared_inputs
from medtokenbudget.pipeline.engine import Pending
from medtokenbudget.pipeline.keyed import CHECKPOINT, Files, Keyed, Wildcards
from medtokenbudget.pipeline.keys import Entry, entries_of
from medtokenbudget.pipeline.publishing import STAGES, Publication
from medtokenbudget.pipeline.record import note_other_making
from medtokenbudget.pipeline.settings import StudySettings
from medtokenbudget.pipeline.space import Space
from medtokenbudget.pipeline.store import is_sealed, lock


class Running:
    def __init__(self, keyed: Keyed, settings: Callable[[str], StudySettings]) -> None:
        self.keyed, self.store, self.settings = keyed, keyed.store, settings
        self._locks: dict[str, list[IO[str]]] = {}
        self._reports: dict[str, list[Entry]] = {}
        self._space = Space(keyed)

    @plain_errors()
    def saved(self, wildcards: Wildcards) -> list[str]:
        """Each study's results, as an absolute path so that it does not call for the study."""
        if not (folders := find_results(Path.cwd())):
            raise UserError("No study has results yet. Run `snakemake all` first.")
        for folder in folders:
            self._claim(folder.name)
        return [str(folder) for folder in folders]

    def for_paper(self, wildcards: Wildcards) -> list[str]:
        """The PDF has no key, so it is made whenever it is asked for."""
        self.keyed.engine.force(Path("paper/paper.pdf"))
        return self.saved(wildcards)

    @plain_errors()
    def reclaim(self) -> None:
        print(f"Freed {decimal(self.store.reclaim())} in {self.store.root}.")

    def _claim(self, study: str) -> None:
        """Keep `reclaim` out, and any other run that would publish this study here."""
        if study in self._locks:
            return
        held = self._locks[study] = [self.store.hold()]
        try:
            if self.keyed.engine.executes:
                held.append(lock(Path(".snakemake", study), fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise UserError(f"Another run is making results/{study}. Wait for it to end.") from None

    def to_publish(self, files: Files, stage: str) -> Callable[[Wildcards], list[str]]:
        """The input of a rule that publishes. Only that of the stage `report` has outputs."""

        @plain_errors()
        def paths(wildcards: Wildcards) -> list[str]:
            if not self.keyed.engine.plans:
                return []
            self.keyed.on_planning()
            study, current = wildcards.get("study", self.keyed.study), False
            if study not in self._locks:
                self._claim(study)
                refuse_undeclared_inputs("data", self.settings(study).own_files)
                refuse_undeclared_inputs("models", self.settings(study).method_files)
                note_other_making(Path("results", study), self.settings(study))
            try:
                entries = entries_of(files.find(SimpleNamespace(study=study)))
                self.keyed.verify({earlier: None for entry in entries for earlier in entry.lineage})
                self._space.check(study, entries, "Features and training")
                if stage == "report":
                    self._reports[study] = entries
                    current = self._is_published(study)
            except Pending:
                checkpoint = self.keyed.entry(CHECKPOINT, {"study": study})
                self._space.check(study, [checkpoint], "Downloads")
                raise
            finally:  # git and DVC replace published files, so their times must not decide
                if not current:
                    self.keyed.engine.force(Path("results", study, PROVENANCE))
            return files(wildcards)

        return paths

    @plain_errors()
    def conclude(self) -> None:
        """Print the headline figures of each study that is now published."""
        from medtokenbudget.report.results import load_results
        from medtokenbudget.report.tables.headline import headline

        for study in filter(self._is_published, self._reports):
            folder = Path("results", study).absolute()
            for results in load_results(folder / name for name in (PROVENANCE, *REPORTED_TABLES)):
                headline(results).show()
            print(f"Report: {folder / 'report.html'}\nModels: {folder / 'models'}")

    def _is_published(self, study: str) -> bool:
        folders = [entry.folder for entry in self._reports[study]]
        publication = Publication(self.store, study, STAGES)
        return all(map(is_sealed, folders)) and publication.add(folders).is_current()
