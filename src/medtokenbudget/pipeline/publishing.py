"""Making `results/` and `paper/generated/` agree with entries of the store.

Freshness is judged by content alone, because git and DVC both replace these files. A file is
deleted only if a record beside it lists its name and its checksum: the rest are the user's.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import UNFINISHED
from medtokenbudget.messages import plain_errors
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.pipeline.store import FORMAT, STAMP, Store, entries_in, place, read_stamp

_FOR_THE_PAPER = (".tex", ".pdf", ".svg")
STAGES = ["data", "models", "report"]
ARCHIVED = {  # the folders of artifacts/, by DVC's stage
    "data": ("download", "synthesize", "backbone", "manifest", "masks"),
    "models": ("train", "predict", "scorer", "probe", "tune", "classify", "fine_tune", "infer"),
}
_NUMBERED = re.compile(r"(table|figure)(S?\d+|[A-Z])-(paper|strict)")
_NO_LONGER_ARCHIVED = ("normalisation",)


class Publication:
    def __init__(self, store: Store, study: str, stages: Iterable[str]) -> None:
        """`stages` are DVC's, and say which earlier files this replaces."""
        self.store, self.stages = store, set(stages)
        self.results, self.paper = Path("results", study), Path("paper/generated", study)
        self.artifacts, self.models = self.results / "artifacts", self.results / "models"
        self.steps = [step for stage in self.stages for step in ARCHIVED.get(stage, ())]
        self.copies: dict[Path, Path] = {}  # the source of each file
        self.records: dict[Path, list[Path]] = defaultdict(list)  # the files that each lists
        if "report" in self.stages:
            self.records[self.models / ".export.json"] = []
            self.records[self.paper / ".pictures.json"] = []

    def add(self, entries: Iterable[Path]) -> "Publication":
        """Each goes where its step's results belong."""
        for entry in entries:
            step, names = entry.parent.name, read_stamp(entry)["files"]
            if step in self.steps:
                folder = self.artifacts / step / entry.name
                self.copies |= {folder / name: entry / name for name in [STAMP, *names]}
                continue
            for name in names:
                if step == "export":  # named <study>-<method>-<key>
                    self._recorded(entry / name, self.models, Path(entry.name.split("-")[-2], name))
                elif step == "probabilities":  # every study folder keeps artifacts/ out of git
                    self._recorded(entry / name, self.artifacts / "results" / step, Path(name))
                elif name.endswith(_FOR_THE_PAPER):
                    self._recorded(entry / name, self.paper, Path(name))
                else:
                    self.copies[self.results / name] = entry / name
                if step == "evaluate":  # DVC compares only what git or its cache holds
                    self.copies[self.artifacts / "results" / name] = entry / name
        return self

    def is_current(self) -> bool:
        unfinished = "report" in self.stages and (self.results / UNFINISHED).exists()
        return not (unfinished or self._outdated() or self._strays() or self._unwritten())

    def leftovers(self) -> list[Path]:
        """Files with names that we use, which this run does not make and no record vouches for."""
        numbered = filter(lambda file: _NUMBERED.fullmatch(file.stem), self.paper.glob("*"))
        models = (file for name in METHODS for file in self.models.glob(f"{name}/model.json"))
        return sorted({*numbered, *models} - self.copies.keys())

    def publish(self) -> None:
        if "report" in self.stages:
            self.results.mkdir(parents=True, exist_ok=True)
            (self.results / UNFINISHED).write_text("Run the study again to complete these files.\n")
        for stray in self._strays():
            stray.unlink()
            with suppress(OSError):  # unless it is empty
                stray.parent.rmdir()
        for file, text in self._unwritten().items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        for target in self._outdated():
            place(self.copies[target], target)
        # This also remembers the new files' checksums, so that the next run need not read them.
        if self._outdated():
            raise UserError("The results changed while they were being published. Run again.")
        if "report" in self.stages:
            (self.results / UNFINISHED).unlink()

    def _recorded(self, source: Path, folder: Path, name: Path) -> None:
        self.copies[folder / name] = source
        self.records[folder / f".{source.parents[1].name}.json"].append(folder / name)

    def _checksums(self, files: Iterable[Path]) -> dict[Path, str]:
        """Of those that exist."""
        names = defaultdict(list)
        for file in files:
            names[file.parent].append(file.name)
        found = {folder: self.store.checksums(folder, own) for folder, own in names.items()}
        return {folder / name: own[name] for folder, own in found.items() for name in own}

    def _outdated(self) -> list[Path]:
        found = self._checksums([*self.copies, *self.copies.values()])
        return [file for file, source in self.copies.items() if found.get(file) != found[source]]

    def _unwritten(self) -> dict[Path, str]:
        """The records that differ. DVC expects every folder, and warns of an empty one."""
        texts = {self.artifacts / step / ".keep": "" for step in self.steps}
        for record, files in self.records.items():
            found = self._checksums(self.copies[file] for file in files)
            listed = {
                str(f.relative_to(record.parent)): found[self.copies[f]] for f in sorted(files)
            }
            texts[record] = json.dumps({"format": FORMAT, "files": listed}, indent=1) + "\n"
        return {f: t for f, t in texts.items() if not f.exists() or f.read_bytes() != t.encode()}

    def _strays(self) -> list[Path]:
        """What an earlier run published, this one does not, and nobody has edited."""
        steps = [*self.steps, *_NO_LONGER_ARCHIVED] if self.steps else []
        stamps = [entry / STAMP for step in steps for entry in entries_in(self.artifacts / step)]
        listed = dict(pair for record in [*stamps, *self.records] for pair in _listed(record))
        found = self._checksums(file for file in listed if file not in self.copies)
        strays = [file for file in found if found[file] == listed[file] and not file.is_symlink()]
        return strays + [stamp for stamp in stamps if stamp not in self.copies]


def _listed(record: Path) -> Iterator[tuple[Path, str]]:
    with suppress(FileNotFoundError, ValueError, KeyError):  # then it vouches for nothing
        for name, checksum in json.loads(record.read_bytes())["files"].items():
            if not Path(name).is_absolute() and ".." not in Path(name).parts:
                yield record.parent / name, checksum


@plain_errors()
def main(study: str, stages: str, *files: str) -> None:
    """`stages` are joined by commas, and `files` are one of each entry."""
    entries = [Path(file).parent for file in files]
    with (store := Store(entries[0].parents[1])).hold():
        store.verify(entries)
        (publication := Publication(store, study, stages.split(",")).add(entries)).publish()
    if "report" in stages and (old := ", ".join(map(str, publication.leftovers()))):
        print(f"Warning: these are not from this run. Delete them unless they are yours: {old}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
