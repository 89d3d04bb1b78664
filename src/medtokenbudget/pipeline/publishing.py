"""Making `results/` and `paper/generated/` equal to entries of the store.

Freshness is judged by content alone, because git and DVC both replace these files.
"""

from dataclasses import dataclass
from pathlib import Path

from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.store import STAMP, Store, place, read_stamp


@dataclass(frozen=True)
class Publication:
    files: list[tuple[str, str]]  # an entry, and the folder that gets its files
    entries: list[tuple[str, str]]  # an entry, and a folder that becomes a copy, stamp and all
    owned: list[tuple[str, str]]  # a folder, and a glob within it where nothing else may lie

    def is_current(self, store: Store) -> bool:
        if not all(Path(entry).exists() for entry, _ in self.files + self.entries):
            return False
        return not self._outdated(store) and not self._strays()

    def publish(self, store: Store) -> None:
        store.verify(Path(entry) for entry, _ in self.files + self.entries)
        for source, target in self._outdated(store):
            place(source, target)
        # This also remembers the new files' checksums, so that the next run need not read them.
        if self._outdated(store):
            raise UserError("The results changed while they were being published. Run again.")
        for stray in self._strays():
            stray.unlink()
            for folder in stray.parents[:2]:
                if not any(folder.iterdir()):
                    folder.rmdir()
        for owned, _ in self.owned:  # DVC expects them, even if empty
            Path(owned).mkdir(parents=True, exist_ok=True)

    def _contents(self) -> list[tuple[Path, Path, list[str]]]:
        return [
            (Path(entry), Path(folder), [*read_stamp(Path(entry))["files"], *extra])
            for pairs, extra in ((self.files, []), (self.entries, [STAMP]))
            for entry, folder in pairs
        ]

    def _outdated(self, store: Store) -> list[tuple[Path, Path]]:
        outdated = []
        for entry, folder, names in self._contents():
            wanted, found = store.checksums(entry, names), store.checksums(folder, names)
            outdated += [(entry / n, folder / n) for n in names if found.get(n) != wanted[n]]
        return outdated

    def _strays(self) -> list[Path]:
        wanted = {folder / name for _, folder, names in self._contents() for name in names}
        present = {file for folder, glob in self.owned for file in Path(folder).glob(glob)}
        return sorted(file for file in present - wanted if file.is_file())
