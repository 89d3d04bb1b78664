"""What a step's result owes to code: the source that it imports, and the libraries' versions."""

import ast
import hashlib
import json
import os
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from medtokenbudget.disk import write_atomically
from medtokenbudget.errors import UserError
from medtokenbudget.methods.loading import parse

PACKAGE = Path(__file__).parents[1]
CACHE_VARIABLE = "SNAKEMAKE_OUTPUT_CACHE"  # set in a run and its jobs
# Saves a slow search.
_DISTRIBUTIONS = {
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "ruamel": "ruamel.yaml",
    "sklearn": "scikit-learn",
    "yaml": "PyYAML",
}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def fingerprint(step: str, *methods: str) -> dict[str, Any]:
    """Of a step and the methods that it loads (`module:Class` or `file.py:Class`)."""
    digests, libraries = sources(f"{PACKAGE.name}.steps.{step}", *methods)
    source = digest(sorted(digests.values()))
    return {"step": step, "methods": [*methods], "source": source, "libraries": libraries}


def sources(*targets: str) -> tuple[dict[Path, str], dict[str, str]]:
    """The digest of every file that they import from this package, and other packages' versions."""
    digests: dict[Path, str] = {}
    libraries: dict[str, str] = {}
    pending = [_source_file(target.rpartition(":")[0] or target) for target in targets]
    while pending:
        file = pending.pop()
        if file in digests:
            continue
        digests[file], imported = _recall(file)
        if "jinja2" in imported:  # templates are source too
            templates = file.parent.glob("templates/*")
            digests |= {t: hashlib.sha256(t.read_bytes()).hexdigest() for t in templates}
        for module in imported:
            top = module.partition(".")[0]
            if top == PACKAGE.name:
                pending += filter(None, [_module_file(module)])
            elif top not in sys.stdlib_module_names:
                libraries |= _versions(top)
    return digests, dict(sorted(libraries.items()))


def _source_file(place: str) -> Path:
    """One that does not exist is refused when it is read."""
    return Path(place) if place.endswith(".py") else _module_file(place) or Path(place)


@cache
def _module_file(module: str) -> Path | None:
    path = PACKAGE.parent.joinpath(*module.split("."))
    return next((f for f in (path.with_suffix(".py"), path / "__init__.py") if f.is_file()), None)


@cache
def _recall(file: Path) -> tuple[str, list[str]]:
    """As `_read`, which would take every run a second. So the store remembers it by content."""
    if CACHE_VARIABLE not in os.environ or not file.is_file():
        return _read(file)
    key = hashlib.sha256(Path(__file__).read_bytes() + (source := file.read_bytes())).hexdigest()
    if (memo := Path(os.environ[CACHE_VARIABLE], "sources", key)).exists():
        return tuple(json.loads(memo.read_bytes()))
    found = _read(file)
    if file.read_bytes() == source:
        write_atomically(memo, json.dumps(found))
    return found


def _read(file: Path) -> tuple[str, list[str]]:
    """A digest that ignores comments, docstrings and layout, and the names that are imported."""
    tree, imported = parse(file), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imported += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return hashlib.sha256(ascii(_outline(tree)).encode()).hexdigest(), imported


def _outline(node: object) -> object:
    """The same under every Python, unlike `ast.unparse` and `ast.dump`."""
    if isinstance(node, list):
        return [*map(_outline, node)]
    if isinstance(node, ast.JoinedStr):  # some versions add empty pieces to f-strings
        return ["f", *(_outline(part) for part in node.values if getattr(part, "value", 0) != "")]
    if isinstance(node, ast.AST):  # later versions add fields, which older syntax leaves empty
        fields = ((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
        return [type(node).__name__, *((name, _outline(value)) for name, value in fields)]
    return node


@cache
def _versions(module: str) -> dict[str, str]:
    name = _DISTRIBUTIONS.get(module, module)
    try:
        return {name: metadata.version(name)}
    except metadata.PackageNotFoundError:
        names = metadata.packages_distributions().get(module)
    if not names:
        raise UserError(f"{module} is imported but not installed. Keep a method in one file.")
    return {name: metadata.version(name) for name in names}
