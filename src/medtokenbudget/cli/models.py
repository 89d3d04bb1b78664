"""The commands that use a trained model. Each imports what it needs itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from medtokenbudget.cli.options import class_pairs, with_data_options
from medtokenbudget.errors import UserError

if TYPE_CHECKING:
    from medtokenbudget.data.reading.sources import Sources

_FOLDER = "A folder results/<study>/models/<method>"
AnyModel = Annotated[Path, typer.Argument(help=f"{_FOLDER}, or a file made by `mtb export`.")]
Backbone = Annotated[Path | None, typer.Option(help="A local copy of the model's backbone.")]
Trust = Annotated[
    bool, typer.Option("--trust-code", help="Run the method.py that a user's method comes with.")
]
_NEW_IMAGES = typer.Argument(metavar="IMAGE...", help="Image files, folders or zips.")
_OUT = typer.Option(help="The folder for the CSV and the overlays.")
_INT8 = typer.Option("--int8", help="Quantise the backbone: smaller and faster, but less exact.")
_CHECK = typer.Option(metavar="PATH", help="Images to check it on; by default synthetic ones.")
_CLASS = typer.Option(
    "--class", metavar="NAME=MODEL'S", help="The model's class that one stands for. Repeatable."
)


def predict(
    model: AnyModel,
    images: Annotated[list[Path], _NEW_IMAGES],
    out: Annotated[Path, _OUT] = Path("predictions"),
    backbone: Backbone = None,
    trust_code: Trust = False,
) -> None:
    """Class probabilities as CSV, and pictures of what was kept. Not a medical device."""
    from medtokenbudget.serving.batch import predict_files
    from medtokenbudget.serving.card import NOTICE

    typer.echo(NOTICE, err=True)
    written = predict_files(model, images, out, backbone, trust_code)
    typer.echo(written.read_text(encoding="utf-8"), nl=False)
    typer.echo(f"Saved as {written}.", err=True)


def export(
    model: Annotated[Path, typer.Argument(help=f"{_FOLDER}, or a study for its recommended one.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="It must not exist yet.")],
    int8: Annotated[bool, _INT8] = False,
    images: Annotated[list[Path] | None, _CHECK] = None,
    backbone: Backbone = None,
    trust_code: Trust = False,
) -> None:
    """Write a model as one ONNX file, and check that file against torch."""
    from medtokenbudget.pipeline.deployment import checked_recommendation
    from medtokenbudget.serving.onnx_export import TOLERANCE, export_onnx
    from medtokenbudget.serving.onnx_file import open_onnx

    if any((model / name).exists() for name in ("params.yaml", "provenance.json")):
        found, results = checked_recommendation(model)
        model, int8 = results / "models" / found.model, int8 or found.runtime == "int8"
        typer.echo(f"{found.headline()}.")
    differences, same = export_onnx(model, file, int8, images or [], backbone, trust_code)
    typer.echo(f"Saved as {file}, {file.stat().st_size / 1e6:.1f} MB.")
    typer.echo(
        f"Against torch in fp32, on {len(differences):,} {'synthetic ' * (not images)}images: "
        f"{same:,} get the same class. A probability differs by at most {differences.max():.2g}, "
        f"and by more than {TOLERANCE} in {(differences > TOLERANCE).sum():,} images."
    )
    if threshold := open_onnx(file)[0].threshold:
        typer.echo(threshold.describe())
    if int8:
        typer.echo("`mtb evaluate` shows what int8 does to the accuracy on your images.")


@with_data_options
def evaluate(
    sources: "Sources",
    model: AnyModel,
    classes: Annotated[list[str] | None, _CLASS] = None,
    out: Annotated[Path, typer.Option(help="A new folder for the results.")] = Path("evaluation"),
    backbone: Backbone = None,
    trust_code: Trust = False,
) -> None:
    """The clinical measures of a model on labelled images that it was not trained on."""
    from medtokenbudget.cli.inspection import unpacked
    from medtokenbudget.data.reading.external import External
    from medtokenbudget.serving import evaluation
    from medtokenbudget.serving.model import load_model

    if not sources.images:
        raise UserError("Name the images with --images.")
    stands_for = class_pairs(classes, "mole=NV")
    loaded = load_model(model, backbone=backbone, trust_code=trust_code)
    with unpacked(sources) as plain:
        external = External(**vars(plain), classes=stands_for)
        found, folder = evaluation.evaluate(loaded, model.resolve().name, external, out)
    typer.echo("\n".join([found.overall().text().rstrip(), *found.lines()]))
    typer.echo(f"Saved in {folder}. Report: {folder / evaluation.PAGE}")
