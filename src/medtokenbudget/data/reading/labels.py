"""Label and metadata tables."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from medtokenbudget.data.reading.cells import is_workbook
from medtokenbudget.data.reading.columns import BY, FLAGS, FORMULA_ERROR, GROUP_COLUMNS, read_table
from medtokenbudget.data.reading.names import Index, class_name, without_ending
from medtokenbudget.data.reading.omissions import Reason
from medtokenbudget.data.reading.problems import Problems, some, warn
from medtokenbudget.data.reading.sources import Columns, Sources
from medtokenbudget.data.splitting.splits import split_named
from medtokenbudget.errors import UserError

_OPTIONAL = (*GROUP_COLUMNS, "split", "mask")
_DECIMAL_COMMA = r"^(\d+),(\d+)$"
_QUOTED = r"""(["'])(.*?)\1(\s*:)?"""  # a text, and the colon that makes it a key


def read_labels(
    path: Path, sources: Sources, problems: Problems, files: Iterable[str] = ()
) -> pd.DataFrame:
    """`image`, a categorical `label`, `table_row`, and any ids, `split` and `mask`.

    An image without one class has no `label`, and the reason in `left_out`.
    """
    roles, by = ("label", *_OPTIONAL), sources.subgroups
    table = read_table(path, sources.columns, sources.sheet, problems, roles, files, by)
    for role in ("label", "split"):
        if (name := getattr(sources.columns, role)) and role not in table:
            raise UserError(f"{path} has no column named {name}. {table.attrs['headers']}")
    rows = table[
        table.columns.intersection(["image", "listed", *_OPTIONAL, *_of_subgroups(sources)])
    ]
    others = table.drop(columns=rows.columns)
    if "label" in table:
        warn(f"columns of {path} are not used", others.columns.drop("label"))
        rows = rows.join(_from_one_column(table["label"], path, problems))
    else:
        rows = rows.join(_from_one_hot(others, path, problems))
    if "split" in rows and not sources.resplit:
        rows["split"] = rows["split"].map(split_named)
        problem = "split is not train, val or test; --resplit ignores it"
        problems.in_rows(path, rows.index[rows["split"].isna()], problem)
    rows = _one_row_per_image(_joined_findings(rows, path, problems), path, problems)
    return rows.reset_index(names="table_row")


def with_metadata(
    rows: pd.DataFrame, path: Path, sources: Sources, problems: Problems
) -> pd.DataFrame:
    """With the ids and subgroups of that table, in place of the labels' own."""
    columns = Columns(sources.columns.image, group=sources.columns.group)
    sheet = sources.sheet if is_workbook(path) and not is_workbook(sources.labels) else None
    table = read_table(
        path, columns, sheet, problems, GROUP_COLUMNS, rows["image"], sources.subgroups
    )
    ids = [name for name in (*GROUP_COLUMNS, *_of_subgroups(sources)) if name in table]
    if not any(name in table or (ids and name in rows) for name in GROUP_COLUMNS):
        wanted = columns.group or "lesion_id or patient_id, or another given with --group-column"
        if columns.group or not ids:
            raise UserError(f"{path} has no column named {wanted}. {table.attrs['headers']}")
        warn(f"{path} has no column named {wanted}, but only", table.columns.drop("listed"))
    warn(f"columns of {path} are not used", table.columns.drop(["image", "listed", *ids]))
    table = _one_row_per_image(table[["image", *ids]], path, problems).set_index("image")
    index = Index(table.index)
    names = zip(rows["file"], rows["image"], strict=True)
    fits = [index.find(f) or index.find(i) or index.find(without_ending(f)) for f, i in names]
    found = pd.Series([names[0] if len(names) == 1 else None for names in fits], rows.index, object)
    unknown = rows["image"][found.isna() & (rows["left_out"] == "")]
    problems.error(f"{path} must have exactly one row for", unknown)
    for column, given in table.reindex(found).set_axis(rows.index).fillna("").items():
        earlier = rows.get(column, pd.Series("", rows.index))
        rows[column] = given.where(given != "", earlier)
        changed = (earlier != "") & (earlier.str.casefold() != rows[column].str.casefold())
        problem = (
            f"the labels give these another {column.removeprefix(BY)}, and that in {path} is used"
        )
        warn(problem, rows["image"][changed])
    return rows


def _of_subgroups(sources: Sources) -> list[str]:
    return [BY + name for name in sources.subgroups]


def _from_one_column(cells: pd.Series, path: Path, problems: Problems) -> pd.DataFrame:
    failed = cells.str.match(FORMULA_ERROR)
    listed = cells.mask(failed, "").map({cell: _items(cell) for cell in [*cells.unique(), ""]})
    names = listed.map("|".join).replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    problems.in_rows(path, names.index[(names == "") & ~failed], "no class", Reason.unlabelled)
    problem = "a formula's error in place of a class"
    problems.in_rows(path, names.index[failed], problem, Reason.unlabelled)
    classes = set(names) - {""}

    def joining(separators: str, known: int = 2) -> set[str]:
        parts = {name: set(map(str.strip, re.split(separators, name))) for name in classes}
        return {name for name in classes if len((parts[name] & classes) - {name}) >= known}

    decimals = {name for name in joining(",") if re.fullmatch(_DECIMAL_COMMA, name)}
    warn("these are read as decimal numbers, not as two classes", sorted(decimals))
    # A rare finding may never stand alone, and a bar is hardly ever part of a name.
    joined = (joining("[|;,]") | joining(r"\|", 1) | set(names[listed.map(len) > 1])) - decimals
    problem = f"more than one class ({some(sorted(joined))}); if that is one class, rename it"
    problems.in_rows(path, names.index[names.isin(joined)], problem, Reason.multilabel)
    doubtful = (joining("[+&/ #]+") | {name for name in classes if "|" in name}) - joined
    warn("names that join two classes count as classes of their own", sorted(doubtful))
    return _labelled(_with_decimal_points(names), none=names == "", several=names.isin(joined))


def _items(cell: str) -> list[str]:
    """The classes in a list or mapping, as Python and JSON write them. Any other cell is one."""
    items = [cell]
    if re.fullmatch(r"(?s)[\[{].*[\]}]", cell):
        quoted = re.findall(_QUOTED, cell)
        items = [text for _, text, key in quoted if not key] if quoted else cell[1:-1].split(",")
    return sorted(set(map(class_name, items)) - {""})


def _from_one_hot(classes: pd.DataFrame, path: Path, problems: Problems) -> pd.DataFrame:
    flags = classes.map(str.lower).apply(_with_decimal_points).replace(FLAGS)
    values = flags.apply(pd.to_numeric, errors="coerce").rename(columns=class_name)
    wrong = ~values.isin([0, 1])
    other = [f"{name} (row {rows.idxmax()})" for name, rows in wrong.items() if rows.any()]
    if classes.empty or other:
        raise UserError(
            f"{path} needs a column named label, dx or class, another given with --label-column, "
            f"or one column of 0 and 1 per class and no others. {classes.attrs['headers']} "
            f"Columns with other values: {some(other) or 'none'}."
        )
    if len(values.columns) == 1:
        raise UserError(f"If {values.columns[0]} is the class in {path}, give --label-column.")
    none, several = values.sum(axis=1) == 0, values.sum(axis=1) > 1
    problem = "no class; if all 0 stands for one, give that class a column of its own"
    problems.in_rows(path, values.index[none], problem, Reason.unlabelled)
    problem = "more than one class; to study one finding, name it with --label-column"
    problems.in_rows(path, values.index[several], problem, Reason.multilabel)
    used = values.columns[values.any()]  # ISIC 2019's UNK is all zero, and no class
    return _labelled(values.idxmax(axis=1).astype(pd.CategoricalDtype(used)), none, several)


def _with_decimal_points(cells: pd.Series) -> pd.Series:
    return cells.replace(_DECIMAL_COMMA, r"\1.\2", regex=True)


def _labelled(names: pd.Series, none: pd.Series, several: pd.Series) -> pd.DataFrame:
    left_out = pd.Series("", names.index).mask(none, "unlabelled").mask(several, "multilabel")
    label = names.where(left_out == "").astype("category")
    return pd.DataFrame({"label": label, "left_out": left_out})


def _joined_findings(table: pd.DataFrame, path: Path, problems: Problems) -> pd.DataFrame:
    """Some tables give each of an image's findings a row."""
    # One name in two splits is more likely two images.
    key = table["image"] + "/" + table["split"].fillna("") if "split" in table else table["image"]
    findings = table.assign(key=key).drop_duplicates(["key", "label", "left_out"])
    several = key.isin(findings["key"][findings["key"].duplicated()])
    problem = "an image listed twice, with different classes"
    problems.in_rows(path, table.index[several], problem, Reason.multilabel)
    table = table.assign(
        label=table["label"].mask(several), left_out=table["left_out"].mask(several, "multilabel")
    )
    return table[~(several & key.duplicated())]


def _one_row_per_image(table: pd.DataFrame, path: Path, problems: Problems) -> pd.DataFrame:
    repeated = table.duplicated(table.columns.drop("listed", errors="ignore"))
    warn(f"rows of {path} repeat an earlier one, and are ignored", table.index[repeated])
    table = table[~repeated]
    conflicting = table.index[table["image"].duplicated(keep=False)]
    problem = "an image listed twice, with different entries; "
    problem += "if they are two images, put each one's folder before the name"
    problems.in_rows(path, conflicting, problem)
    return table.drop_duplicates("image")
