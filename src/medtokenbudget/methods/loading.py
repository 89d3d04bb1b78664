"""Finding a method's class, and reading a user's from its source: dry runs import no torch."""

import ast
import runpy
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError
from medtokenbudget.methods.spec import Stage

_STAGES: dict[str, Stage] = {"Before": "before", "Inside": "inside"}


def resolve(target: str, base: type) -> Any:
    """`base` is what the caller's stage needs it to derive from."""
    place, _, name = target.rpartition(":")
    namespace = _run(place) if place.endswith(".py") else vars(import_module(place))
    if name not in namespace:
        raise UserError(f"{place} does not define {name}.")
    if not (isinstance(namespace[name], type) and issubclass(namespace[name], base)):
        raise UserError(
            f"{target} must derive from Before, Inside, Method, Selector or Learned, "
            "and its file must name that class among the bases."
        )
    return namespace[name]


def _run(file: str) -> dict[str, Any]:
    # By name, or every step that trains would count a new migration among its own code.
    import_module("medtokenbudget.migrate").offer_earlier_imports()
    return runpy.run_path(file)


def parse(file: Path) -> ast.Module:
    if not file.is_file():
        raise UserError(f"The method's source {file} does not exist.")
    try:
        return ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise UserError(f"{file}, line {error.lineno}: {error.msg}.") from error


@cache
def declaration(target: str) -> tuple[Stage, bool]:
    """The stage of `file.py:Class`, by what it derives from, and whether it sets `refit`."""
    file, _, name = target.rpartition(":")
    nodes = [*ast.walk(parse(Path(file)))]
    classes = {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}
    aliases = {node.asname: node.name for node in nodes if isinstance(node, ast.alias)}

    def lineage(name: str) -> Iterator[str]:
        """The statements of a class and its ancestors in the file, and their other bases."""
        if own := classes.pop(name, None):
            yield from map(ast.unparse, own.body)
            for base in own.bases:
                yield from lineage(ast.unparse(base))
        else:
            yield aliases.get(name, name).rpartition(".")[2]

    found = [*lineage(name)]
    stage: Stage = next((_STAGES[base] for base in found if base in _STAGES), "after")
    refit = next((line for line in found if line.startswith(("refit =", "refit:"))), "False")
    unread = not refit.endswith(("True", "False")) or any("self.refit =" in line for line in found)
    if unread and stage != "after":
        raise UserError(f"In {file}, set refit to True or False in the body of the class.")
    return stage, refit.endswith("True")
