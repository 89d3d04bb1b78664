"""Patterns that say which files to read, and what the parts of their paths mean."""

import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from medtokenbudget.data.reading.names import common_start, without_words
from medtokenbudget.data.reading.problems import some
from medtokenbudget.data.splitting.splits import split_named
from medtokenbudget.errors import UserError

_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*"}
_FIELDS = {"{class}": "label", "{group}": "path_id", "{split}": "split"}
_FEWEST_GROUPS = 10  # fewer folders are more likely views or subtypes, and could not be split


def read_layout(layout: str | None, names: list[str]) -> pd.DataFrame:
    """By file, for those whose path ends as `layout` does: any `label`, `path_id` and `split`."""
    if not layout:
        return pd.DataFrame(index=pd.Index(names, dtype=str))
    if not (found := fitting(layout, names)):
        like = some(names[:3]) or "none: give --images too"
        raise UserError(f"No file fits the layout {layout}. The files are like {like}.")
    table = pd.DataFrame(found.values(), list(found))
    if "split" in table:
        if unknown := some(sorted({name for name in table["split"] if not split_named(name)})):
            raise UserError(f"The layout's {{split}} finds {unknown}, not train, val or test.")
        table["split"] = table["split"].map(split_named)
    return table


def fitting(
    layout: str, names: Iterable[str], fields: dict[str, str] = _FIELDS
) -> dict[str, dict[str, str]]:
    """Those whose path ends as `layout` does, each with what its `fields` stand for."""
    parts = re.split(r"(\{\w*\}|\*\*/|\*)", unicodedata.normalize("NFC", layout))
    given = [part for part in parts[1::2] if part[0] == "{"]
    if len(set(given) & set(fields)) < len(given):
        raise UserError(f"In braces, {layout} may have only {', '.join(fields)}, and each once.")
    known = _WILDCARDS | {field: f"(?P<{name}>[^/]+?)" for field, name in fields.items()}
    pattern = re.compile(f"(?:^|/){''.join(known.get(p, re.escape(p)) for p in parts)}$")
    matches = {name: pattern.search(unicodedata.normalize("NFC", name)) for name in names}
    return {name: match.groupdict() for name, match in matches.items() if match}


def layout_advice(names: list[str]) -> str:
    """A layout as deep as these paths, since a shorter one fits their ends, and what it gives."""
    paths = [name.split("/")[:-1] for name in names if "/" in name]
    root = common_start(paths)
    parts: list[str] = []
    for folders in [*map(set, zip(*paths, strict=False))][len(root) :]:
        fields = {
            "{split}": all(map(split_named, folders)),
            "{class}": len(set(map(without_words, folders))) > 1,
            "{group}": len(folders) >= _FEWEST_GROUPS,
        }
        parts.append(next((f for f, fits in fields.items() if fits and f not in parts), "*"))
    if "{class}" not in parts:
        return "If the names hold the class, give a --layout with {class}. Or give --labels."
    if len(set(map(len, paths))) > 1:
        parts = [*root, *parts, "**"]
    found = fitting(layout := "/".join([*parts, "*"]), names)
    classes = some(sorted({fields["label"] for fields in found.values()}), limit=3)
    return (
        f"Say where the class is with --layout, such as '{layout}', whose classes are {classes}, "
        f"in {len(found):,} of {len(names):,} files. Or give --labels."
    )
