"""Entries of the store and their keys.

A step is called with its rule's `input:` and `params:` and nothing else, and the key is a hash of
those and of the step's code. So no setting can reach a result without changing its key.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from medtokenbudget.pipeline.code import fingerprint


@dataclass(frozen=True)
class Input:
    """An argument that the step sees as `location`, and the key as `identity`."""

    location: Path | str
    identity: str | None  # None where another argument lists its content's checksums
    entry: "Entry | None" = None  # that it lies in
    watched: bool = False  # a user's file or folder, whose identity is its content


class Entry:
    """What one job makes."""

    def __init__(
        self, patterns: list[str], wildcards: dict[str, str], given: dict[str, Any]
    ) -> None:
        """Of `given`, `after` is needed first but not read, and `method` is loaded by name."""
        self.patterns, self.wildcards = patterns, wildcards
        self.arguments = {name: value for name, value in given.items() if name != "after"}
        self.upstream = entries_of(given)
        self.lineage: dict[Entry, None] = {  # all that it is made from, and itself
            earlier: None for entry in self.upstream for earlier in entry.lineage
        } | {self: None}
        self.step = Path(patterns[0]).parents[1].name
        step = f"medtokenbudget.pipeline.steps.{self.step}"
        self.modules = [step, given["method"]] if "method" in given else [step]
        self.code = fingerprint(*self.modules)
        # A download is the same file whatever code fetched it.
        self.key = digest([self.arguments, None if self.step == "download" else asdict(self.code)])
        self.outputs = [pattern.format(**wildcards, key=self.key) for pattern in patterns]
        self.folder = Path(self.outputs[0]).parent

    def order(self) -> dict[str, Any]:
        """All that a worker needs."""
        watched = (given for given in inputs_in(self.arguments) if given.watched)
        return {
            "entry": str(self.folder),
            "modules": self.modules,
            "code": asdict(self.code),
            "upstream": [str(entry.folder) for entry in entries_of(self.arguments)],
            "watched": {str(given.location): given.identity for given in watched},
            "arguments": json.loads(json.dumps(self.arguments, default=lambda s: str(s.location))),
        }


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=lambda source: source.identity)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def inputs_in(value: Any) -> list[Input]:
    found: list[Input] = []
    json.dumps(value, default=found.append)
    return found


def entries_of(value: Any) -> list[Entry]:
    return [*dict.fromkeys(given.entry for given in inputs_in(value) if given.entry)]


def order_file(entry: Path) -> Path:
    return Path(".snakemake/orders", entry.parent.name, f"{entry.name}.json")
