"""The commands that look at a data set."""

import shlex
import tempfile
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from medtokenbudget.errors import UserError
from medtokenbudget.report.table import Table, count

if TYPE_CHECKING:
    import pandas as pd

    from medtokenbudget.data.sources import Sources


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
    from medtokenbudget.data.labels import Columns
    from medtokenbudget.data.sources import Sources

    given = [path for path in (images, labels, metadata, *(masks or [])) if path]
    if out and out.resolve() in [path.resolve() for path in given]:
        raise UserError(f"--out would overwrite {out}, which is an input.")
    columns = Columns(image_column, label_column, group_column, split_column)
    _check(Sources(images, labels, metadata, masks or [], columns=columns), protocol, out)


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
    from medtokenbudget.cli.folder import choose_methods, refuse_to_overwrite, write_study
    from medtokenbudget.data.labels import Columns
    from medtokenbudget.data.manifest import to_targets
    from medtokenbudget.data.masks import is_listing
    from medtokenbudget.data.sources import Sources

    refuse_to_overwrite(folder)
    for source in [images, *(masks or [])]:
        if is_listing(source):
            raise UserError(f"{source} only lists masks. A study needs the masks themselves.")
        if folder.resolve().is_relative_to(source.resolve()):
            raise UserError(f"The study must not lie within {source}, which it reads as data.")
    columns = Columns(image_column, label_column, group_column, split_column)
    sources = Sources(images, labels, metadata, masks or [], columns=columns)
    rows, manifest = _check(sources, protocol)
    to_targets(manifest, shown_masks=None)  # refuses what cannot be trained on
    methods, notes = choose_methods(rows)
    write_study(folder, sources, protocol, methods)
    for note in notes:
        typer.echo(note)
    typer.echo(
        f"Settings are in {folder / 'params.yaml'}. Next: mtb run {shlex.quote(str(folder))}"
    )


def _check(
    sources: "Sources", protocol: str, out: Path | None = None
) -> "tuple[pd.DataFrame, pd.DataFrame]":
    """Print the counts. Returns the joined rows, and the manifest."""
    from medtokenbudget.data.manifest import apply_protocol
    from medtokenbudget.data.problems import collecting
    from medtokenbudget.data.sources import join_sources, missing_images
    from medtokenbudget.pipeline.steps import unpack
    from medtokenbudget.spreadsheets import write_csv

    with tempfile.TemporaryDirectory() as name:
        if sources.images and sources.images.suffix.lower() == ".npz":
            if sources.labels:
                raise UserError("An npz file holds its own labels. Leave --labels out.")
            unpack.run(scratch := Path(name), sources.images)
            sources = replace(sources, images=scratch / "images.zip", labels=scratch / "labels.csv")
        rows = join_sources(sources)
    with collecting() as problems:
        if sources.images and (missing := missing_images(rows)):
            problems.errors.append(missing)
        manifest = apply_protocol(rows, protocol)
        _print_counts(manifest, protocol)
        if out:
            write_csv(manifest, out)
    return rows, manifest


def _print_counts(manifest: "pd.DataFrame", protocol: str) -> None:
    from medtokenbudget.data.summary import class_counts, leakage

    counts = class_counts(manifest)
    rows = [[name, *map(count, row)] for name, row in counts.iterrows()]
    caption = (
        f"{len(manifest):,} images in {manifest['group'].nunique():,} groups, "
        f"{manifest['has_mask'].sum():,} with a mask, under the {protocol} protocol."
    )
    Table(caption, ["class", *counts], [rows]).show()
    for name, (seen, size) in leakage(manifest).items():
        typer.echo(f"Leakage: {seen:,} of {size:,} {name} images share a group with training.")
