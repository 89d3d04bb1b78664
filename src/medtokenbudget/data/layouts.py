"""Patterns that say which files to read, and what the parts of their paths mean."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import pandas as pd

from medtokenbudget.data.names import common_start, without_type_words
from medtokenbudget.data.problems import some, warn
from medtokenbudget.data.splits import split_named
from medtokenbudget.errors import UserError

_PARTS = {
    "{class}": "(?P<label>[^/]+?)",
    "{group}": "(?P<path_id>[^/]+?)",
    "{split}": "(?P<split>[^/]+?)",
    "**/": "(?:[^/]+/)*",
    "*": "[^/]*",
}
_FEWEST_GROUPS = 10  # fewer folders are more likely views or subtypes, and could not be split


def read_layout(layout: str, names: list[str]) -> pd.DataFrame:
    """By file, for those whose path ends as `layout` does: any `label`, `path_id` and `split`."""
    if not (found := fitting(layout, names)):
        raise UserError(f"No file fits the layout {layout}. They are like {some(names[:3])}.")
    warn("files do not fit the layout, and are left out", [n for n in names if n not in found])
    table = pd.DataFrame(found.values(), list(found))
    if "split" in table:
        if unknown := some(sorted({name for name in table["split"] if not split_named(name)})):
            raise UserError(f"The layout's {{split}} finds {unknown}, not train, val or test.")
        table["split"] = table["split"].map(split_named)
    return table


def fitting(layout: str, names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Those whose path ends as `layout` does, each with what its fields stand for."""
    parts = re.split(r"(\{\w*\}|\*\*/|\*)", unicodedata.normalize("NFC", layout))
    fields = [part for part in parts[1::2] if part[0] == "{"]
    if len(set(fields) & set(_PARTS)) < len(fields):
        raise UserError("A layout may have each of {class}, {group} and {split} once.")
    pattern = re.compile(f"(?:^|/){''.join(_PARTS.get(p, re.escape(p)) for p in parts)}$")
    matches = {name: pattern.search(unicodedata.normalize("NFC", name)) for name in names}
    return {name: match.groupdict() for name, match in matches.items() if match}


def layout_advice(names: Iterable[str]) -> str:
    """With a layout as deep as these paths, since a shorter one would fit their ends."""
    paths = [name.split("/")[:-1] for name in names if "/" in name]
    root = common_start(paths)
    levels = [sorted(set(level)) for level in zip(*paths, strict=False)][len(root) :]
    parts = _guessed_parts(levels)
    if "{class}" not in parts:
        return "If the names hold the class, give a --layout like '*_{class}.*'. Or give --labels."
    classes = some(levels[parts.index("{class}")], limit=3)
    if len(set(map(len, paths))) > 1:
        parts = [*root, *parts, "**"]
    return (
        f"Say where the class is with --layout, such as '{'/'.join(parts)}/*', whose classes are "
        f"{classes}. Or give --labels."
    )


def _guessed_parts(levels: Sequence[list[str]]) -> list[str]:
    """For each level of folders, from the names that it has."""
    parts: list[str] = []
    for folders in levels:
        fields = {
            "{split}": all(map(split_named, folders)),
            "{class}": len(set(map(without_type_words, folders))) > 1,
            "{group}": len(folders) >= _FEWEST_GROUPS,
        }
        parts.append(next((f for f, fits in fields.items() if fits and f not in parts), "*"))
    return parts
