"""The words in which rules name files of the store: `stored`, `made_by` and `content_of`.

A rule's outputs lie in `<store>/<step>/<name>-<key>/`, so a result is fresh exactly when its file
exists. This module knows no rule: it reads each one's `input:` and `params:` to find the key.
"""

import json
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.io import ancient
from snakemake.ioflags import update

from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors
from medtokenbudget.pipeline.dvc import home, locate
from medtokenbudget.pipeline.engine import Engine
from medtokenbudget.pipeline.keys import Entry, Input, digest, inputs_in, order_file
from medtokenbudget.pipeline.store import Store, is_sealed, read_stamp, write_atomically

Wildcards = Any
Function = Callable[[Wildcards], Any]
CHECKPOINT = "manifest"


@dataclass(frozen=True)
class Files:
    """An input of a rule. Snakemake calls it for paths, and a key `find`s its `Input`s."""

    keyed: "Keyed"
    find: Function

    def __call__(self, wildcards: Wildcards) -> list[str]:
        return self.keyed.paths(self, wildcards)

    def __or__(self, other: "Files") -> "Files":
        return replace(self, find=lambda w: distinct([self.find(w), other.find(w)]))

    def over(self, jobs: Function) -> "Files":
        """For each of the wildcards that `jobs` gives."""
        return replace(self, find=lambda w: distinct([*map(self.find, jobs(w))]))

    def when(self, condition: Function) -> "Files":
        return replace(self, find=lambda w: self.find(w) if condition(w) else None)

    def listed(self) -> "Files":
        """Left out of the key, because another input lists the checksums of what is read."""

        def find(wildcards: Wildcards) -> Input | list[Input]:
            given = self.find(wildcards)
            unkeyed = [Input(own.location, None, own.entry) for own in inputs_in(given)]
            return unkeyed if isinstance(given, list) else unkeyed[0]

        return replace(self, find=find)


class Keyed:
    def __init__(self, engine: Engine, store: Path, study: str) -> None:
        root, here = Path(os.path.normpath(home() / store.expanduser())), Path.cwd()
        self.store = Store(root.relative_to(here) if root.is_relative_to(here) else root)
        self.engine, self.study = engine, study
        self.forced: set[Entry] = set()
        self.sizes: dict[str, tuple[Function | None, Function | None]] = {}  # by output
        self.plan_study: Function = lambda wildcards: None
        self.on_planning: Callable[[], None] = lambda: None
        self._entries: dict[tuple[str, frozenset[Any]], Entry] = {}  # by rule and wildcards
        self._jobs: dict[frozenset[Any], Entry] = {}  # by wildcards, the key among them
        self._prepared: set[str] = set()
        self._content = cache(self.store.content)  # a folder may hold many thousands of files

    def stored(
        self, name: str, *files: str, size: Function | None = None, scratch: Function | None = None
    ) -> list[str]:
        """Outputs. `size` is their bytes where that is a lot, and `scratch` more while it runs."""
        paths = [f"{self.store.root}/{name}-{{key}}/{file}" for file in files]
        self.sizes[paths[0]] = size, scratch
        return [*map(update, paths)]  # or Snakemake would delete what another run has just made

    def made_by(self, rule: Any, name: str | Function = "", /, **ranges: Any) -> Files:
        """The file `name` in another job's entry, or all of it. Lists in `ranges` give a list.

        It, or a range, may be a function of the wildcards. Wildcards without one carry over.
        """
        rule = rule if isinstance(rule, str) else rule.rule.name

        def find(wildcards: Wildcards) -> Input | list[Input]:
            given = {n: own(wildcards) if callable(own) else own for n, own in ranges.items()}
            lists = {n: own if isinstance(own, list) else [own] for n, own in given.items()}
            found, pattern = [], name(wildcards) if callable(name) else name
            for values in product(*lists.values()):
                job = vars(wildcards) | dict(zip(lists, values, strict=True))
                entry, file = self.entry(rule, job), pattern.format_map(job)
                found.append(Input(entry.folder / file, f"{entry.folder.name}/{file}", entry))
            return found if any(isinstance(own, list) for own in given.values()) else found[0]

        return Files(self, find)

    def content_of(self, rule: Any, name: str | Function = "") -> Files:
        """Like `made_by`, but keyed by checksum: a new label then spares the features.

        Only the checkpoint and what it needs are finished early enough for this.
        """

        def find(wildcards: Wildcards) -> Input:
            self._prepare(wildcards.study)
            made = self.made_by(rule, name).find(wildcards)
            files = read_stamp(made.entry.folder)["files"]
            return replace(made, identity=files[made.location.name] if name else digest(files))

        return Files(self, find)

    def read(self, rule: Any, name: str, wildcards: Wildcards) -> Any:
        """The content of a JSON file that `content_of` can name."""
        found = self.content_of(rule, name).find(SimpleNamespace(study=wildcards.study))
        return json.loads(found.location.read_bytes())

    def own(self, source: str | Path | None) -> Input | None:
        """A user's file or folder."""
        path = locate(source) if source else None
        return Input(path, self._content(path), watched=True) if path else None

    def entry(self, rule: str, known: dict[str, Any]) -> Entry:
        declared = self.engine.rule(rule)
        wildcards = {name: str(known[name]) for name in declared.wildcards}
        if (job := (rule, frozenset(wildcards.items()))) in self._entries:
            return self._entries[job]
        given = SimpleNamespace(**wildcards)
        arguments = {name: files.find(given) for name, files in declared.inputs.items()}
        arguments |= {n: own(given) if callable(own) else own for n, own in declared.params.items()}
        entry = self._entries[job] = Entry(declared.outputs, wildcards, arguments)
        self._jobs[job[1] | {("key", entry.key)}] = entry

        artifacts = Path("results", known.get("study", self.study), "artifacts")
        self.store.adopt(artifacts / entry.step / entry.folder.name, entry.folder)
        if self.engine.is_forced(rule, entry.outputs) or self.forced & set(entry.upstream):
            self.forced.add(entry)
        # Written now, so that no edit made while the job is queued can land under this key.
        facts = {"forced": entry in self.forced, "title": declared.title(wildcards)}
        write_atomically(order_file(entry.folder), json.dumps(entry.order() | facts))
        return entry

    @plain_errors()
    def paths(self, files: Files, wildcards: Wildcards) -> list[str]:
        if not self.engine.plans:
            return []
        self.on_planning()
        given = dict(wildcards.items())
        job = self._planned(given) if "key" in given else None
        # A finished model does not call for deleted features. The checkpoint needs all its inputs.
        done = job and is_sealed(job.folder) and job not in self.forced and job.step != CHECKPOINT
        paths = []
        for found in inputs_in(files.find(SimpleNamespace(**{"study": self.study} | given))):
            if (entry := found.entry) is None:
                paths += [ancient(str(found.location))] * _suits_snakemake(Path(found.location))
            elif entry.step == CHECKPOINT and self.engine.stops_early and entry not in self.forced:
                continue  # with a finished checkpoint in its graph, --until finds nothing to do
            elif is_sealed(entry.folder) or not done:
                named = str(found.location) in entry.outputs
                path = str(found.location) if named else entry.outputs[0]
                paths.append(path if entry in self.forced else ancient(path))  # times never count
        return paths

    def verify(self, entries: Iterable[Entry]) -> None:
        """Those of which anything is there."""
        there = (e for e in entries if is_sealed(e.folder) or any(map(os.path.exists, e.outputs)))
        self.store.verify(entry.folder for entry in there)

    def _prepare(self, study: str) -> None:
        """Wait for the checkpoint, unless it is there: --until needs to see the whole graph."""
        if study not in self._prepared:
            checkpoint = self.entry(CHECKPOINT, {"study": study})
            self.verify(checkpoint.lineage)
            if not all(is_sealed(entry.folder) for entry in checkpoint.lineage):
                self.engine.force(Path(checkpoint.outputs[0]))
                self.engine.wait_for(CHECKPOINT, {"study": study, "key": checkpoint.key})
            self._prepared.add(study)

    def _planned(self, wildcards: dict[str, str]) -> Entry:
        """A stored file may be asked for by name, but only under the key that it would have now."""
        if (job := frozenset(wildcards.items())) not in self._jobs:
            self.plan_study(SimpleNamespace(study=wildcards.get("study", self.study)))
        if job not in self._jobs:
            raise UserError(f"The key {wildcards['key']} belongs to other settings or code.")
        return self._jobs[job]


def distinct(found: list[Any]) -> list[Input]:
    return [*dict.fromkeys(inputs_in(found))]


def _suits_snakemake(path: Path) -> bool:
    """It reads braces as wildcards, and fails a job whose input is dated in the future."""
    return not {"{", "}"} & set(str(path)) and path.stat().st_mtime < time.time()
