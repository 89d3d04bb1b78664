"""Entries of the store and their keys.

A step is called with its rule's `input:` and `params:` and nothing else, and the key is a hash of
those and of the step's code. So no setting can reach a result without changing its key.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from medtokenbudget.pipeline.code import Fingerprint, fingerprint
from medtokenbudget.pipeline.store import is_sealed

ORDERS = Path(".snakemake/orders")


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=lambda source: source.identity)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Input:
    """An argument that the step sees as `location`, and the key as `identity`."""

    location: Path | str
    identity: str | None  # None where another argument lists its content's checksums
    entry: "Entry | None" = None  # that it lies in
    watched: bool = False  # a user's file or folder, whose identity is its content


@dataclass(frozen=True, eq=False)
class Entry:
    """What one job makes."""

    patterns: list[str]  # its rule's outputs
    wildcards: dict[str, str]  # all but the key
    arguments: dict[str, Any]  # plain data and `Input`s
    after: list[Input]  # needed first, though the step does not read them

    @property
    def step(self) -> str:
        return Path(self.patterns[0]).parents[1].name

    @property
    def modules(self) -> list[str]:
        """The step, and the class that it loads by name."""
        method = self.arguments.get("method")
        return [f"medtokenbudget.pipeline.steps.{self.step}", *filter(None, [method])]

    @property
    def code(self) -> Fingerprint:
        return fingerprint(*self.modules)

    @cached_property
    def key(self) -> str:
        # A download is the same file whatever code fetched it.
        return digest([self.arguments, None if self.step == "download" else asdict(self.code)])

    @cached_property
    def outputs(self) -> list[str]:
        return [pattern.format(**self.wildcards, key=self.key) for pattern in self.patterns]

    @cached_property
    def folder(self) -> Path:
        return Path(self.outputs[0]).parent

    @property
    def is_there(self) -> bool:
        """Whole or not."""
        return is_sealed(self.folder) or any(Path(output).exists() for output in self.outputs)

    @cached_property
    def inputs(self) -> list[Input]:
        return inputs_in(self.arguments)

    @cached_property
    def upstream(self) -> list["Entry"]:
        return [*dict.fromkeys(given.entry for given in self.inputs + self.after if given.entry)]

    def file(self, name: str = "") -> Input:
        """Without a name, the whole folder."""
        return Input(self.folder / name, f"{self.folder.name}/{name}", self)

    def order(self) -> dict[str, Any]:
        """All that a worker needs."""
        return {
            "entry": str(self.folder),
            "modules": self.modules,
            "code": asdict(self.code),
            "upstream": [*dict.fromkeys(str(i.entry.folder) for i in self.inputs if i.entry)],
            "watched": {str(i.location): i.identity for i in self.inputs if i.watched},
            "arguments": json.loads(json.dumps(self.arguments, default=lambda s: str(s.location))),
        }


def inputs_in(value: Any) -> list[Input]:
    found: list[Input] = []
    json.dumps(value, default=found.append)
    return found


def lineage(entries: Iterable[Entry]) -> list[Entry]:
    """These entries and all that they are made from, each after what it needs."""
    found: dict[Entry, None] = {}

    def visit(entry: Entry) -> None:
        if entry not in found:
            for earlier in entry.upstream:
                visit(earlier)
            found[entry] = None

    for entry in entries:
        visit(entry)
    return [*found]


def order_file(entry: Path) -> Path:
    return ORDERS / entry.parent.name / f"{entry.name}.json"
