"""What an image's path says: its class, its split, and perhaps its patient."""

import re
import shlex
import unicodedata

import pandas as pd

from medtokenbudget.data.checks import Survey
from medtokenbudget.data.mask_names import drawn_as_masks, named_as_masks
from medtokenbudget.data.names import class_name, common_start, without_suffix
from medtokenbudget.data.problems import Problems, some, warn
from medtokenbudget.data.splits import split_named
from medtokenbudget.errors import UserError

_LIKE_A_SPLIT = re.compile(r"(?i)(?<![a-z])((train|test)(ing|set)?|val(id|idation)?|dev)(?![a-z])")
_LAYOUT_PARTS = {
    "{class}": "(?P<label>[^/]+?)",
    "{group}": "(?P<path_id>[^/]+?)",
    "{split}": "(?P<split>[^/]+?)",
    "**/": "(?:[^/]+/)*",
    "*": "[^/]*",
}
_USE_LAYOUT = "Say where the class is with --layout, such as '{class}/{group}/*', or give --labels."


def read_layout(layout: str, names: list[str]) -> pd.DataFrame:
    """By file, for those whose path ends as `layout` does: any `label`, `path_id` and `split`."""
    parts = re.split(r"(\{\w*\}|\*\*/|\*)", unicodedata.normalize("NFC", layout))
    fields = [part for part in parts[1::2] if part[0] == "{"]
    if len(set(fields) & set(_LAYOUT_PARTS)) < len(fields):
        raise UserError("A layout may have each of {class}, {group} and {split} once.")
    pattern = re.compile(f"(?:^|/){''.join(_LAYOUT_PARTS.get(p, re.escape(p)) for p in parts)}$")
    matches = {name: pattern.search(unicodedata.normalize("NFC", name)) for name in names}
    found = {name: match.groupdict() for name, match in matches.items() if match}
    if not found:
        raise UserError(f"No file fits the layout {layout}. They are like {some(names[:3])}.")
    warn("files do not fit the layout, and are left out", [n for n in names if n not in found])
    table = pd.DataFrame(found.values(), list(found))
    if "split" in table:
        if unknown := some(sorted({name for name in table["split"] if not split_named(name)})):
            raise UserError(f"The layout's {{split}} finds {unknown}, not train, val or test.")
        table["split"] = table["split"].map(split_named)
    return table


def rows_from_paths(
    images: Survey, names: list[str], labels: pd.Series | None, problems: Problems
) -> pd.DataFrame:
    """`image`, `label`, `file` and `left_out`. Without `labels` by file, a class is a folder."""
    looks = images.looks(names)
    if labels is None:
        if masks := sorted({*named_as_masks(names), *drawn_as_masks(looks)}):
            paths = (shlex.quote(str(part.path)) for part in images.files.parts.values())
            given = " ".join(f"--masks {path}" for path in paths)
            problems.add(
                f"Files look like masks and not images: {some(masks, limit=3)}. To read them as "
                f"masks, add {given}. To pass them over, or if they are images, give --layout or "
                "--labels."
            )
            names = sorted(set(names) - set(masks)) or names
        folders = _class_folders(names, images)
        classes = [own[-1] for own in folders]
    else:
        classes = labels[names].tolist()
    rows = pd.DataFrame({"label": pd.Categorical([*map(class_name, classes)]), "file": names})
    base = rows["file"].map(lambda file: unicodedata.normalize("NFC", file.rpartition("/")[2]))
    same = {"name": base, "label": rows["label"], "split": rows["file"].map(_split_in)}
    same["checksum"] = rows["file"].map(lambda file: looks[file].checksum or file)
    shallow_first = rows["file"].str.count("/").argsort(kind="stable")
    copy = pd.DataFrame(same).iloc[shallow_first].duplicated().sort_index()
    warn("files are copies of others of their name and class, and are left out", rows["file"][copy])
    if labels is None:
        _refuse_mixed_depths(
            rows["file"][~copy], [folders[row] for row in rows.index[~copy]], images
        )
    stems = base.map(without_suffix)
    image = rows["file"] if stems[~copy].duplicated().any() else stems
    return rows.assign(image=image, left_out=copy.map({True: "copy", False: ""}))


def with_folder_splits(rows: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    if "split" in rows:
        return rows
    split = rows["file"].map(_split_in)
    if split.nunique() < 2:
        folders = {folder for file in rows["file"] for folder in file.split("/")[:-1]}
        alike = sorted(filter(_LIKE_A_SPLIT.search, folders))
        problem = "only folders named train, val and test set a split, so these are split anew"
        advice = "To keep their split, give --layout with {split}, or a split column."
        warn(problem, alike if len(alike) > 1 else [], advice)
        return rows
    outside = rows["file"][split.isna() & (rows["file"] != "") & (rows["left_out"] == "")]
    problem = "Some images lie in train, val or test folders; move these there, or give --layout"
    problems.error(problem, outside)
    return rows.assign(split=split)


def _split_in(file: str) -> str | None:
    return next(filter(None, map(split_named, file.split("/")[:-1])), None)


def _class_folders(names: list[str], images: Survey) -> list[list[str]]:
    """Each file's folders down to its class's, which may hold splits or a folder `images`."""
    folders = [unicodedata.normalize("NFC", name).split("/")[:-1] for name in names]
    if not folders:
        raise UserError(f"{images.files} holds no images of a type that is read.")
    if not all(folders):
        loose = some([name for name, own in zip(names, folders, strict=True) if not own], limit=3)
        raise UserError(f"{images.files} has images in no class's folder: {loose}. {_USE_LAYOUT}")
    if len({tuple(own) for own in folders}) > 1:
        shared = len(common_start(own[::-1] for own in folders))
        folders = [own[: len(own) - shared] or own for own in folders]
    if all(split_named(own[-1]) for own in folders):
        folders = [own[:-1] for own in folders]
        if not all(folders) or len({own[-1] for own in folders}) < 2:
            raise UserError(
                f"The folders in {images.files} name splits and no classes. {_USE_LAYOUT}"
            )
    return folders


def _refuse_mixed_depths(names: pd.Series, folders: list[list[str]], images: Survey) -> None:
    parents = ["".join(own[-2:-1]) for own in folders]
    if len(set(parents)) > 1 and not all(map(split_named, parents)):
        examples = some(dict(zip(parents, names, strict=True)).values(), limit=3)
        raise UserError(
            f"{images.files} must hold <class>/<image>, or the same within train, val and test; "
            f"found {examples}. {_USE_LAYOUT}"
        )
