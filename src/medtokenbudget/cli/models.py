"""The commands that run a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from medtokenbudget.errors import UserError
from medtokenbudget.report.table import Table, number

_IMAGES = typer.Argument(metavar="IMAGE...", help="Image files, folders or zips.")
_OUT = typer.Option(help="The folder for the CSV and the overlays.")
_BACKBONE = typer.Option(help="A local copy of the model's backbone.")
_TRUST = typer.Option("--trust-code", help="Run the method.py that a user's method comes with.")
_VIT = typer.Option(help="A timm ViT. Its weights are random: speed does not depend on them.")
_MERGES = typer.Option(help="Merges per block, in place of --keep: times only merging.")


def predict(
    model: Annotated[Path, typer.Argument(help="A folder results/<study>/models/<method>.")],
    images: Annotated[list[Path], _IMAGES],
    out: Annotated[Path, _OUT] = Path("predictions"),
    backbone: Annotated[Path | None, _BACKBONE] = None,
    trust_code: Annotated[bool, _TRUST] = False,
) -> None:
    """Class probabilities as CSV, and pictures of what was kept. Not a medical device."""
    from medtokenbudget.serving.batch import predict_files
    from medtokenbudget.serving.card import NOTICE

    typer.echo(NOTICE, err=True)
    written = predict_files(model, images, out, backbone, trust_code)
    typer.echo(written.read_text(encoding="utf-8"), nl=False)
    typer.echo(f"Saved as {written}.", err=True)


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

    def row(name: str, found: Any) -> list[str]:
        many, one = (
            "{:.2f} ({:.2f}-{:.2f})".format(*found.filter(regex=f"^{kind}speed_up"))
            for kind in ("", "latency_")
        )
        return [name, number(found["images_per_second"]), many, number(found["latency_ms"]), one]

    caption = f"At batch {batch}, then at batch 1. Medians, with quartiles in brackets."
    source = f"{hardware.describe()}; {device}, fp32, {threads} thread(s); {architecture}, {size}"
    header = ["method", "images/s", "speed-up", "ms", "speed-up"]
    Table(caption, header, [[row(*timed) for timed in timings.iterrows()]], source=source).show()
