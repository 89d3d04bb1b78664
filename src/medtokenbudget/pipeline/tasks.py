"""Tasks and their keys.

A step is called with its task's arguments and nothing else, and the key is a hash of those
arguments and of the step's code. So no setting can reach a result without changing its key.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from medtokenbudget.pipeline.code import Fingerprint, fingerprint


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=lambda source: source.identity)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Input:
    """An argument that the step sees as `location`, and the key as `identity`."""

    location: Path | str
    identity: str | None  # None where another argument lists its content's checksums
    made_by: "Task | None" = None
    watched: bool = False  # a user's file or folder, whose identity is its content


@dataclass(frozen=True, eq=False)
class Task:
    store: Path
    step: str  # a module of `steps`
    name: str  # for people
    arguments: dict[str, Any]  # plain data and `Input`s
    imports: tuple[str, ...] = ()  # what the step loads by name
    size: int = 0  # bytes that it will take, where that is a lot
    scratch: int = 0  # and more while it runs

    @property
    def modules(self) -> tuple[str, ...]:
        return f"medtokenbudget.pipeline.steps.{self.step}", *self.imports

    @property
    def code(self) -> Fingerprint:
        return fingerprint(*self.modules)

    @cached_property
    def entry(self) -> Path:
        """The folder in the store that holds the result."""
        # A download is the same file whatever code fetched it.
        code = None if self.step == "download" else asdict(self.code)
        return self.store / self.step / f"{self.name}-{digest([self.arguments, code])}"

    @property
    def place(self) -> str:
        """Of `entry` within the store, and of its copy within `artifacts/`."""
        return f"{self.step}/{self.entry.name}"

    @cached_property
    def inputs(self) -> list[Input]:
        found: list[Input] = []
        json.dumps(self.arguments, default=found.append)
        return found

    @cached_property
    def upstream(self) -> list["Task"]:
        return list(dict.fromkeys(source.made_by for source in self.inputs if source.made_by))

    def output(self, file: str = "") -> Input:
        return Input(self.entry / file, f"{self.entry.name}/{file}", self)

    def order(self) -> dict[str, Any]:
        """All that a worker needs to carry the task out."""
        return {
            "entry": str(self.entry),
            "modules": self.modules,
            "code": asdict(self.code),
            "inputs": [str(task.entry) for task in self.upstream],
            "watched": {str(i.location): i.identity for i in self.inputs if i.watched},
            "arguments": json.loads(json.dumps(self.arguments, default=lambda s: str(s.location))),
        }


@dataclass(frozen=True, eq=False)
class Job:
    """Tasks that share a process, because starting one that imports torch takes seconds."""

    rule: str
    name: str
    tasks: list[Task]
    after: list[Task] = field(default_factory=list)  # needed, though no task of the job reads them

    @classmethod
    def of(cls, task: Task) -> "Job":
        return cls(task.step, task.name, [task])

    @cached_property
    def wildcard(self) -> str:
        return f"{self.name}-{digest([task.entry.name for task in self.tasks + self.after])[:8]}"
