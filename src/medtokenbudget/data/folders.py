"""What an image's path says: its class, its split, and perhaps its patient."""

import re
import shlex
import unicodedata
from itertools import chain

import pandas as pd

from medtokenbudget.data.checks import Survey
from medtokenbudget.data.files import is_usual
from medtokenbudget.data.layouts import layout_advice
from medtokenbudget.data.mask_looks import drawn_as_masks
from medtokenbudget.data.mask_names import named_as_masks
from medtokenbudget.data.names import class_name, common_start, ending_of, without_suffix
from medtokenbudget.data.problems import Problems, some, together, warn
from medtokenbudget.data.splits import split_named
from medtokenbudget.data.twins import preferred, twin_sets
from medtokenbudget.errors import UserError

_LIKE_A_SPLIT = re.compile(r"(?i)(?<![a-z])((train|test)(ing|set)?|val(id|idation)?|dev)(?![a-z])")


def rows_from_paths(images: Survey, told: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    """`image`, `label`, `file`, `twins` and `left_out`.

    `told` has what a layout says of each file. Without a `label` there, a class is a folder.
    """
    by_folder = "label" not in told
    names = _without_previews(told.index.tolist()) if by_folder else told.index.tolist()
    twins = _twins(told.loc[names], images)
    rarer = {name for name in chain(*twins.values()) if not is_usual(name)}
    warn("files are there in a more usual type too, and are passed over", sorted(rarer))
    names = images.pictures(name for name in names if name not in rarer)
    passed_over = {*_refused_as_masks(names, images, problems), *chain(*twins.values())}
    names = [name for name in names if name not in passed_over] or names
    looks = images.looks(names)
    folders = _class_folders(names, images) if by_folder else []
    classes = [own[-1] for own in folders] if by_folder else told["label"][names].tolist()
    rows = pd.DataFrame({"label": pd.Categorical([*map(class_name, classes)]), "file": names})
    base = rows["file"].map(lambda file: unicodedata.normalize("NFC", file.rpartition("/")[2]))
    same = {"name": base, "label": rows["label"], "split": _splits(rows)}
    same["checksum"] = rows["file"].map(lambda file: looks[file].checksum or file)
    shallow_first = rows["file"].str.count("/").argsort(kind="stable")
    copy = pd.DataFrame(same).iloc[shallow_first].duplicated().sort_index()
    warn("files are copies of others of their name and class, and are left out", rows["file"][copy])
    if by_folder:
        _check_depths(rows["file"][~copy], [folders[row] for row in rows.index[~copy]], images)
    rows["twins"] = [twins.get(name, ()) for name in names]
    stems = base.map(without_suffix)
    image = rows["file"] if stems[~copy].duplicated().any() else stems
    return rows.assign(image=image, left_out=copy.map({True: "copy", False: ""}))


def with_folder_splits(rows: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    if "split" in rows:
        return rows
    split = _splits(rows)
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


def _splits(rows: pd.DataFrame) -> pd.Series:
    """The innermost folder that names one counts, as in `Training/val`, unless it is the class."""

    def split_in(file: str, label: str) -> str | None:
        named = [*filter(split_named, file.split("/")[:-1])]
        return split_named(([own for own in named if own != label] or named or [""])[-1])

    return pd.Series([*map(split_in, rows["file"], rows["label"])], rows.index)


def _without_previews(names: list[str]) -> list[str]:
    """Without a file beside the classes' folders whose type is rare, and not that of any image."""
    within = {ending_of(name) for name in names if "/" in name}
    loose = (name for name in names if within and "/" not in name)
    previews = {name for name in loose if not is_usual(name) and ending_of(name) not in within}
    warn("files lie in no class's folder, and are passed over", sorted(previews))
    return [name for name in names if name not in previews]


def _twins(told: pd.DataFrame, images: Survey) -> dict[str, list[str]]:
    """For a file that is read, those of other types that are passed over for it."""
    sets = twin_sets(told)
    chosen = preferred(sets, images)
    several = [files for files in chosen if len(set(map(ending_of, files))) > 1]
    advice = "To read one type, give a --layout that ends in it, such as '*.jpg'."
    warn("files differ only in type, and each counts as an image", map(together, several), advice)
    twins: dict[str, list[str]] = {}
    for files, read in zip(sets, chosen, strict=True):
        twins |= dict.fromkeys(read, sorted(set(files) - set(read)))
    return twins


def _refused_as_masks(names: list[str], images: Survey, problems: Problems) -> list[str]:
    if masks := sorted({*named_as_masks(names), *drawn_as_masks(images.looks(names))}):
        paths = (shlex.quote(str(part.path)) for part in images.files.parts.values())
        given = " ".join(f"--masks {path}" for path in paths)
        problems.add(
            f"Files look like masks and not images: {some(masks, limit=3)}. To read them as "
            f"masks, add {given}. To pass them over, give a --layout that they do not fit. "
            "If they are images, give --labels."
        )
    return masks


def _class_folders(names: list[str], images: Survey) -> list[list[str]]:
    """Each file's folders down to its class's, which may hold splits or a folder `images`."""
    folders = [unicodedata.normalize("NFC", name).split("/")[:-1] for name in names]
    if not folders:
        raise UserError(f"{images.files} holds no images of a type that is read.")
    if not all(folders):
        loose = some([name for name, own in zip(names, folders, strict=True) if not own], limit=3)
        advice = layout_advice(names)
        raise UserError(f"{images.files} has images in no class's folder: {loose}. {advice}")
    if len({tuple(own) for own in folders}) > 1:
        shared = len(common_start(own[::-1] for own in folders))
        folders = [own[: len(own) - shared] or own for own in folders]
    if all(split_named(own[-1]) for own in folders):
        folders = [own[:-1] for own in folders]
        if not all(folders) or len({own[-1] for own in folders}) < 2:
            raise UserError(
                f"The folders in {images.files} name splits and no classes. {layout_advice(names)}"
            )
    return folders


def _check_depths(names: pd.Series, folders: list[list[str]], images: Survey) -> None:
    parents = ["".join(own[-2:-1]) for own in folders]
    if len(set(parents)) > 1 and not all(map(split_named, parents)):
        examples = some(dict(zip(parents, names, strict=True)).values(), limit=3)
        raise UserError(
            f"{images.files} must hold <class>/<image>, or the same within train, val and test; "
            f"found {examples}. {layout_advice(names)}"
        )
    outer = {tuple(folder for folder in own[:-1] if not split_named(folder)) for own in folders}
    if len(outer) > 1:
        problem = "the classes are the innermost folders, although those further out differ too"
        warn(problem, sorted({own[-1] for own in folders}), layout_advice(names))
