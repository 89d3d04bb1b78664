"""`mtb`. Commands import what they need themselves, so that help is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors

app = typer.Typer(
    help="Study token budgets for Vision Transformers on medical images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
SHOWN_DIFFERENCES = 50


class Protocol(StrEnum):
    paper = "paper"
    strict = "strict"


@app.command()
@plain_errors()
def inspect(
    images: Annotated[Path | None, typer.Option(help="A folder or zip of images.")] = None,
    labels: Annotated[
        Path | None, typer.Option(help="A CSV of labels. Without it, folders name the classes.")
    ] = None,
    metadata: Annotated[
        Path | None, typer.Option(help="A CSV with lesion_id or patient_id.")
    ] = None,
    masks: Annotated[
        list[Path] | None,
        typer.Option(help="A folder or zip of masks, or a .txt of masked images. Repeatable."),
    ] = None,
    protocol: Annotated[
        Protocol, typer.Option(help="Split by image (paper) or by lesion (strict).")
    ] = Protocol.strict,
    out: Annotated[Path | None, typer.Option(help="Write the manifest to this CSV.")] = None,
) -> None:
    """Check a data set, and count its classes, masks and leakage."""
    from medtokenbudget.data import manifest, summary
    from medtokenbudget.spreadsheets import write_csv

    given = [path for path in (images, labels, metadata, *(masks or [])) if path]
    if out and out.resolve() in [path.resolve() for path in given]:
        raise UserError(f"--out would overwrite {out}, which is an input.")
    rows = manifest.join_sources(manifest.Sources(images, labels, metadata, masks or []))
    split = manifest.apply_protocol(rows, protocol)

    counts = summary.class_counts(split)
    table = Table("class", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in counts:
        table.add_column(column, justify="right")
    for name, row in counts.iterrows():
        table.add_row(name, *(f"{value:,}" for value in row))
    Console(markup=False, emoji=False).print(table)
    typer.echo(
        f"{len(split):,} images in {split['group'].nunique():,} groups, "
        f"{split['has_mask'].sum():,} with a mask, under the {protocol} protocol."
    )
    for name, (seen, size) in summary.leakage(split).items():
        typer.echo(f"Leakage: {seen:,} of {size:,} {name} images share a group with training.")
    if out:
        write_csv(split, out)
    if images and (problem := manifest.missing_images(rows)):
        raise UserError(problem)


@app.command()
@plain_errors()
def verify(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="results/<study>, or a project for all of them.")
    ] = Path(),
    labels: Annotated[
        Path | None,
        typer.Option(
            help="The study's label file: check the headline figures, without DVC's files."
        ),
    ] = None,
) -> None:
    """Recompute a study's figures from its predictions, and name any that differ."""
    from medtokenbudget.evaluation.provenance import PROVENANCE, find_results
    from medtokenbudget.pipeline import verification

    studies = [folder] if (folder / PROVENANCE).exists() else find_results(folder)
    if not studies:
        raise UserError(f"{folder} holds no study's results.")
    checked = failed = False
    for study in studies:
        try:
            found = verification.verify(study, labels)
        except verification.Unverifiable as reason:
            typer.echo(f"{study}: not checked. {reason}")
            continue
        differing = len(found.differences)
        typer.echo(f"{study}: {found.checked:,} figures from {found.basis}; {differing:,} differ.")
        for difference in found.differences[:SHOWN_DIFFERENCES]:
            typer.echo(f"  {difference}")
        checked, failed = True, failed or bool(differing)
    if failed or not checked:
        raise typer.Exit(1)


@app.command()
@plain_errors()
def bench(
    architecture: Annotated[
        str, typer.Option(help="A timm ViT. Its weights are random: speed does not depend on them.")
    ] = "vit_small_patch16_224",
    image_size: Annotated[int, typer.Option(min=1, help="Pixels a side.")] = 224,
    keep: Annotated[float, typer.Option(help="The share of patch tokens left at the end.")] = 0.3,
    r: Annotated[
        int | None, typer.Option(help="Merges per block, in place of --keep: times only merging.")
    ] = None,
    batch: Annotated[int, typer.Option(min=1, help="For throughput; latency is at 1.")] = 16,
    repeats: Annotated[int, typer.Option(min=1, help="Timed turns, after one to warm up.")] = 7,
    threads: Annotated[int, typer.Option(min=1, help="CPU threads.")] = 1,
) -> None:
    """Throughput and latency of the methods inside the backbone, against stock timm, in fp32."""
    import timm
    import torch

    from medtokenbudget import accelerate, hardware
    from medtokenbudget.evaluation.speed import throughput_and_latency
    from medtokenbudget.methods import ACCELERATORS
    from medtokenbudget.runtime import Compute

    if architecture not in timm.list_models(module=["vision_transformer", "deit"]):
        raise UserError(f"{architecture} is not one of timm's plain ViT or DeiT architectures.")
    device, _ = hardware.resolve("auto", "fp32")
    Compute(device, "fp32", threads).activate()  # type: ignore[arg-type]
    model: Any = timm.create_model(architecture, img_size=image_size).eval().to(device)
    methods, size = (ACCELERATORS, {"keep": keep}) if r is None else (ACCELERATORS[:2], {"r": r})
    models = {"vanilla": model} | {m: accelerate(model, m, **size) for m in methods}
    images = torch.randn(batch, 3, image_size, image_size, device=device)
    timings = throughput_and_latency(models, images, repeats)

    typer.echo(
        f"{hardware.describe()}; {device}, fp32, {threads} thread(s); {architecture}, {size}"
    )
    table = Table("method", "images/s", "speed-up", "ms", "speed-up", box=box.SIMPLE_HEAD)
    for name, row in timings.iterrows():
        many, one = (
            "{:.2f} ({:.2f}-{:.2f})".format(*row.filter(regex=f"^{kind}speed_up"))
            for kind in ("", "latency_")
        )
        table.add_row(
            name, f"{row['images_per_second']:.1f}", many, f"{row['latency_ms']:.1f}", one
        )
    Console().print(table)
    typer.echo(f"At batch {batch}, then at batch 1. Medians, with quartiles in brackets.")
