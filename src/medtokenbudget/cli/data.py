"""The commands that look at a data set."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from medtokenbudget.errors import UserError


class Protocol(StrEnum):
    paper = "paper"
    strict = "strict"


_IMAGES = typer.Option(help="A folder or zip of images, or a MedMNIST npz.")
Labels = Annotated[
    Path | None,
    typer.Option(help="A CSV, TSV or xlsx table. Without it, folders name the classes."),
]
Metadata = Annotated[Path | None, typer.Option(help="A table of lesion or patient ids.")]
Masks = Annotated[list[Path] | None, typer.Option(help="A folder or zip of masks. Repeatable.")]
Split = Annotated[Protocol, typer.Option(help="Split by image (paper) or by lesion (strict).")]
ImageColumn = Annotated[str | None, typer.Option(help="The header over the images' names.")]
LabelColumn = Annotated[str | None, typer.Option(help="The header over the classes.")]
GroupColumn = Annotated[str | None, typer.Option(help="The header over lesion or patient ids.")]
SplitColumn = Annotated[str | None, typer.Option(help="The header over train, val and test.")]


def inspect(
    images: Annotated[Path | None, _IMAGES] = None,
    labels: Labels = None,
    metadata: Metadata = None,
    masks: Masks = None,
    protocol: Split = Protocol.strict,
    image_column: ImageColumn = None,
    label_column: LabelColumn = None,
    group_column: GroupColumn = None,
    split_column: SplitColumn = None,
    out: Annotated[Path | None, typer.Option(help="Write the manifest to this CSV.")] = None,
) -> None:
    """Check a data set, and count its classes, masks and leakage."""
    from medtokenbudget.cli.inspection import check_data
    from medtokenbudget.data.labels import Columns
    from medtokenbudget.data.sources import Sources

    given = [path for path in (images, labels, metadata, *(masks or [])) if path]
    if out and out.resolve() in [path.resolve() for path in given]:
        raise UserError(f"--out would overwrite {out}, which is an input.")
    columns = Columns(image_column, label_column, group_column, split_column)
    check_data(Sources(images, labels, metadata, masks or [], columns=columns), protocol, out)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the study will live.")],
    images: Annotated[Path, _IMAGES],
    labels: Labels = None,
    metadata: Metadata = None,
    masks: Masks = None,
    protocol: Split = Protocol.strict,
    image_column: ImageColumn = None,
    label_column: LabelColumn = None,
    group_column: GroupColumn = None,
    split_column: SplitColumn = None,
) -> None:
    """Check your data, and start a study of it."""
    from medtokenbudget.cli.folder import start_study
    from medtokenbudget.data.labels import Columns
    from medtokenbudget.data.sources import Sources

    columns = Columns(image_column, label_column, group_column, split_column)
    start_study(folder, Sources(images, labels, metadata, masks or [], columns=columns), protocol)
