"""Checking a data set, and printing its counts."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
import typer

from medtokenbudget.data.files import as_paths
from medtokenbudget.data.official.catalogue import packed_parts
from medtokenbudget.data.reading.columns import GROUP_COLUMNS
from medtokenbudget.data.reading.dataset import Dataset, read_dataset
from medtokenbudget.data.reading.omissions import describe
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.reading.subgroups import subgroups_of
from medtokenbudget.data.splitting.protocols import apply_protocol
from medtokenbudget.data.splitting.splits import SPLITS
from medtokenbudget.errors import UserError
from medtokenbudget.report.table import Table, count
from medtokenbudget.spreadsheets import write_csv
from medtokenbudget.steps import unpack

LEFT_OUT = ".left-out.csv"


def check_data(
    sources: Sources, protocol: str, out: Path | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Print the counts. Returns the joined rows, and the manifest."""
    with unpacked(sources) as plain:
        dataset = read_dataset(plain)
    manifest = apply_protocol(dataset.rows, protocol)
    subgroups = subgroups_of(dataset.rows, sources.subgroups)
    _print_counts(manifest, protocol)
    for name, column in subgroups.items():
        levels = (f"{level} ({count(n)})" for level, n in column.value_counts().items())
        typer.echo(f"Subgroups by {name}: {'; '.join(levels)}.")
    _print_leakage(manifest, dataset)
    for other_files in (False, True):
        if left_out := describe(dataset.left_out, other_files):
            typer.echo(left_out)
    if out:
        write_csv(manifest, out)
    if out and out.is_file():  # and not a pipe
        write_csv(dataset.unused, out.resolve().with_suffix(LEFT_OUT))
    return dataset.rows, manifest


@contextmanager
def unpacked(sources: Sources) -> Iterator[Sources]:
    """As they are, unless the images are shipped as arrays."""
    if not (parts := packed_parts(images := as_paths(sources.images))):
        yield sources
        return
    if sources.labels:
        raise UserError(f"{images[0]} holds its own labels. Leave --labels out.")
    with tempfile.TemporaryDirectory() as name:
        unpack.run(scratch := Path(name), images)
        masks = [*sources.masks, scratch / "masks.zip"] if "masks" in parts else sources.masks
        yield replace(
            sources, images=scratch / "images.zip", labels=scratch / "labels.csv", masks=masks
        )


def _print_counts(manifest: pd.DataFrame, protocol: str) -> None:
    counts = class_counts(manifest)
    rows = [[name, *map(count, row)] for name, row in counts.iterrows()]
    caption = (
        f"{len(manifest):,} images in {manifest['group'].nunique():,} groups, "
        f"{manifest['has_mask'].sum():,} with a mask, under the {protocol} protocol."
    )
    Table(caption, ["class", *counts], [rows]).show()


def _print_leakage(manifest: pd.DataFrame, dataset: Dataset) -> None:
    """Only ids can show that there is none."""
    unknown = int((~dataset.rows["identified"]).sum())
    for name, (seen, size) in leakage(manifest).items():
        if seen or not unknown:
            share = f"{'at least ' * bool(unknown)}{seen:,} of {size:,}"
            typer.echo(f"Leakage: {share} {name} images share a group with training.")
    if unknown:
        lacking = f"{unknown:,} images have no lesion or patient id"
        if unknown == len(manifest) and manifest.columns.isin(GROUP_COLUMNS).any():
            lacking = "no id is used twice, so each may be an image's and not a patient's"
        typer.echo(
            f"Leakage is not ruled out: {lacking}. Give ids with --group-column or --layout."
        )


def class_counts(manifest: pd.DataFrame) -> pd.DataFrame:
    """Images and masked images per class and split, with a last row of totals."""
    columns: dict[str, pd.Series] = {}
    for split in SPLITS:
        if len(rows := manifest[manifest["split"] == split]):
            by_class = rows.groupby("label", observed=False)["has_mask"]
            columns |= {split: by_class.size(), f"{split} masks": by_class.sum()}
    counts = pd.DataFrame(columns)
    return pd.concat([counts, counts.sum().to_frame("all").T])


def leakage(manifest: pd.DataFrame) -> dict[str, tuple[int, int]]:
    """Per held-out split: the images whose lesion, patient or file is also in training, and all."""
    seen = manifest["group"].isin(manifest["group"][manifest["split"] == "train"])
    held_out = {split: seen[manifest["split"] == split] for split in SPLITS[1:]}
    return {split: (int(rows.sum()), len(rows)) for split, rows in held_out.items() if len(rows)}
