"""The commands and their options. Each imports what it needs itself, so that help is quick."""

import glob
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from medtokenbudget.cli.options import class_pairs, with_data_options
from medtokenbudget.errors import UserError
from medtokenbudget.privacy import keep_from_git
from medtokenbudget.report.table import Table, number

if TYPE_CHECKING:
    from medtokenbudget.data.reading.sources import Sources


class Protocol(StrEnum):
    paper = "paper"
    strict = "strict"


Split = Annotated[Protocol, typer.Option(help="Split by image (paper) or by lesion (strict).")]
_JOINED = "A class to train on, and one of yours that is part of it. Repeatable."
Joined = Annotated[list[str] | None, typer.Option("--class", metavar="NEW=YOURS", help=_JOINED)]
_POSITIVE = typer.Option(metavar="CLASS", help="The class to flag, by a threshold.")
_SENSITIVITY = typer.Option(help="The share of that class to find. By default 0.9.")
_EVERY = typer.Option("--all-methods", help="Also compare both papers' methods, with three seeds.")


@with_data_options
def inspect(
    sources: "Sources",
    protocol: Split = Protocol.strict,
    out: Annotated[Path | None, typer.Option(help="Write the manifest to this CSV.")] = None,
    classes: Joined = None,
) -> None:
    """Check a data set, and count its classes, masks and leakage."""
    from medtokenbudget.cli.inspection import LEFT_OUT, check_data

    if out and out.resolve() in [path.resolve() for path in sources.paths]:
        raise UserError(f"--out would overwrite {out}, which is an input.")
    if out and not out.is_char_device() and not out.is_fifo():  # such as /dev/stdout
        names = out.resolve().name, out.resolve().with_suffix(LEFT_OUT).name
        keep_from_git(out.resolve().parent, *map(glob.escape, names))
    check_data(replace(sources, join_classes=class_pairs(classes, "other=NV")), protocol, out)


@with_data_options
def init(
    sources: "Sources",
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the study will live.")],
    protocol: Split = Protocol.strict,
    classes: Joined = None,
    positive: Annotated[str | None, _POSITIVE] = None,
    sensitivity: Annotated[float | None, _SENSITIVITY] = None,
    all_methods: Annotated[bool, _EVERY] = False,
) -> None:
    """Check your data, and start a study of it."""
    from medtokenbudget.cli.folder import start_study
    from medtokenbudget.data.reading.names import class_name

    if sensitivity is not None and not (positive and 0 < sensitivity < 1):
        raise UserError("--sensitivity takes a share between 0 and 1, such as 0.9, and --positive.")
    point = {"class": class_name(positive), "sensitivity": sensitivity or 0.9} if positive else None
    sources = replace(sources, join_classes=class_pairs(classes, "other=NV"))
    # Only the papers' methods follow the paper's protocol.
    start_study(folder, sources, protocol, point, all_methods or protocol == Protocol.paper)


_VIT = typer.Option(help="A timm ViT. Its weights are random: speed does not depend on them.")
_MERGES = typer.Option(help="Merges per block, in place of --keep: times only merging.")


def bench(
    architecture: Annotated[str, _VIT] = "vit_small_patch16_224",
    image_size: Annotated[int, typer.Option(min=1, help="Pixels a side.")] = 224,
    keep: Annotated[float, typer.Option(help="The share of patch tokens left at the end.")] = 0.3,
    r: Annotated[int | None, _MERGES] = None,
    batch: Annotated[int, typer.Option(min=1, help="For throughput; latency is at 1.")] = 16,
    repeats: Annotated[int, typer.Option(min=1, help="Timed turns, after one to warm up.")] = 7,
    threads: Annotated[int, typer.Option(min=1, help="CPU threads.")] = 1,
) -> None:
    """Throughput and latency of the methods inside the backbone, against stock timm, in fp32."""
    import timm
    import torch

    from medtokenbudget import accelerate, hardware
    from medtokenbudget.evaluation.speed import throughput_and_latency
    from medtokenbudget.methods.registry import ACCELERATORS, METHODS, UNREDUCED
    from medtokenbudget.runtime import Compute

    if architecture not in timm.list_models(module=["vision_transformer", "deit"]):
        raise UserError(f"{architecture} is not one of timm's plain ViT or DeiT architectures.")
    device, _ = hardware.resolve("auto", "fp32")
    Compute(device, "fp32", threads).activate()  # type: ignore[arg-type]
    model: Any = timm.create_model(architecture, img_size=image_size).eval().to(device)
    size: Any = {"keep": keep} if r is None else {"r": r}
    methods = [m for m in ACCELERATORS if r is None or "r" in (METHODS[m].accelerate or ())]
    models = {UNREDUCED: model} | {m: accelerate(model, m, **size) for m in methods}
    images = torch.randn(batch, 3, image_size, image_size, device=device)
    timings = throughput_and_latency(models, images, repeats)

    def speed_up(found: Any, column: str) -> str:
        return f"{found[column]:.2f} ({found[column + '_q25']:.2f}-{found[column + '_q75']:.2f})"

    rows = []
    for name, found in timings.iterrows():
        many = [number(found["images_per_second"]), speed_up(found, "speed_up")]
        one = [number(found["latency_ms"]), speed_up(found, "latency_speed_up")]
        rows.append([name, *many, *one])
    caption = f"At batch {batch}, then at batch 1. Medians, with quartiles in brackets."
    source = f"{hardware.describe()}; {device}, fp32, {threads} thread(s); {architecture}, {size}"
    header = ["method", "images/s", "speed-up", "ms", "speed-up"]
    Table(caption, header, [rows], source=source).show()
