"""An exported model as one ONNX file, checked against torch."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch

from medtokenbudget.data.decoding import decode
from medtokenbudget.data.synthetic import generate
from medtokenbudget.errors import UserError
from medtokenbudget.serving.batch import list_images
from medtokenbudget.serving.card import Card
from medtokenbudget.serving.model import Model, Picture
from medtokenbudget.serving.onnx_file import metadata, open_onnx
from medtokenbudget.serving.onnx_graph import to_onnx
from medtokenbudget.serving.predictor import Predictor, finished_card, load_predictor

TOLERANCE, BROKEN = 1e-3, 1e-2  # in probability, for fp32: what is reported, and what is refused
SYNTHETIC_IMAGES = 16
MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the graph


class Agreement(NamedTuple):
    """Of the file with torch in fp32."""

    differences: np.ndarray  # each image's largest, in probability
    same_class: int


def export_onnx(
    folder: Path,
    file: Path,
    int8: bool = False,
    images: Sequence[Path] = (),
    backbone: Path | None = None,
    trust_code: bool = False,
) -> Agreement:
    """It is checked on the files, folders or zips `images`, or else on synthetic ones."""
    if file.exists():
        raise UserError(f"{file} exists, and is not overwritten. Choose another name.")
    if not file.parent.is_dir():
        raise UserError(f"There is no folder {file.parent}.")
    card = finished_card(folder).model_copy(update={"precision": "fp32"})
    predictor = load_predictor(folder, card, backbone, trust_code)
    if sum(weights.nbytes for weights in predictor.parameters()) > MOST_BYTES:
        raise UserError("The model is larger than the 2 GB that one ONNX file can hold.")
    listed = list_images(images)

    def pictures() -> Iterator[Picture]:
        synthetic = (sample.image for sample in generate(SYNTHETIC_IMAGES))
        return (decode(files, name) for _, files, name in listed) if listed else synthetic

    expected = Model(card, predictor.run).predict(pictures())
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "model.onnx")
        onnx.save(_convert(predictor, card, int8), draft)
        found = Model(*open_onnx(draft)).predict(pictures())
        differences = np.abs(found - expected).max(1)
        # The median, because a near-tie may select other tokens in a few images.
        if not np.median(differences) <= (1 if int8 else BROKEN):
            raise UserError(
                f"The ONNX graph differs from torch by up to {differences.max():.2g} in "
                "probability, so no file was written."
            )
        _write_new(file, draft.read_bytes())
    return Agreement(differences, int((found.argmax(1) == expected.argmax(1)).sum()))


def _convert(predictor: Predictor, card: Card, int8: bool) -> onnx.ModelProto:
    try:
        model = to_onnx(predictor, card.preprocessing.image_size, len(card.classes), int8)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"torch cannot turn {card.method} into ONNX: {cause}") from error
    onnx.helper.set_model_props(model, metadata(card, int8))
    return model


def _write_new(file: Path, content: bytes) -> None:
    with file.open("xb", buffering=0) as stream:
        try:
            if stream.write(content) < len(content):
                raise OSError(f"Only part of {file} could be written. Is the disk full?")
        except BaseException:
            file.unlink()
            raise
