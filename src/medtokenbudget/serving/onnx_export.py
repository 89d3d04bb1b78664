"""An exported model as one ONNX file, checked against torch.

The graph classifies one image, and a loop around it takes any batch. So every shape is fixed, a
user's method needs no care for a free batch, and in int8 no image changes another's scales.
"""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from medtokenbudget.data.decoding import decode
from medtokenbudget.data.synthetic import generate
from medtokenbudget.errors import UserError
from medtokenbudget.serving.batch import list_images
from medtokenbudget.serving.card import Card, read_card
from medtokenbudget.serving.model import Model, Picture
from medtokenbudget.serving.onnx_file import INPUT, OUTPUT, metadata, open_onnx
from medtokenbudget.serving.predictor import Predictor, load_predictor

OPSET = 20
TOLERANCE = 1e-3  # in probability, for fp32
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
    card = read_card(folder).model_copy(update={"precision": "fp32"})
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
        onnx.save(_convert(predictor, card, int8, draft), draft)
        found = Model(*open_onnx(draft)).predict(pictures())
        differences = np.abs(found - expected).max(1)
        # The median, because a near-tie may select other tokens in a few images.
        if not np.median(differences) <= (1 if int8 else TOLERANCE):
            raise UserError(
                f"The ONNX graph differs from torch by up to {differences.max():.2g} in "
                "probability, so no file was written."
            )
        _write_new(file, draft.read_bytes())
    return Agreement(differences, int((found.argmax(1) == expected.argmax(1)).sum()))


class _OneImage(nn.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, image: Tensor) -> Tensor:
        """uint8 [H, W, 3] to probabilities [C]."""
        return self.predictor(image[None])[0][0]


def _convert(predictor: Predictor, card: Card, int8: bool, scratch: Path) -> onnx.ModelProto:
    size = card.preprocessing.image_size
    example = torch.zeros(size, size, 3, dtype=torch.uint8)
    try:
        with _quiet():
            program = torch.onnx.export(
                _OneImage(predictor).eval(), (example,), opset_version=OPSET, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"torch cannot turn {card.method} into ONNX: {cause}") from error
    assert program is not None
    model = program.model_proto
    model = _quantised(model, predictor.backbone.blocks, scratch) if int8 else model
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.initializer, *graph.input):
        part.ClearField("metadata_props")  # stack traces, with this machine's paths
    graph.CopyFrom(_for_each_image(graph, size, len(card.classes)))
    helper.set_model_props(model, metadata(card, int8))
    return model


def _quantised(model: onnx.ModelProto, blocks: nn.Module, scratch: Path) -> onnx.ModelProto:
    """Only the blocks' layers: scorers and classifiers cost little, and decide much."""
    # The exporter renames weights, so they are found by their values.
    layers = (layer for layer in blocks.modules() if isinstance(layer, nn.Linear))
    wanted = {hash(layer.weight.T.numpy().tobytes()) for layer in layers}
    weights = {own.name for own in model.graph.initializer if hash(own.raw_data) in wanted}
    products = [node.name for node in model.graph.node if weights.intersection(node.input)]
    assert products  # or the quantiser would take every one
    model.graph.ClearField("value_info")  # the quantiser transposes weights, but not their shapes
    with _quiet():
        # With a weight's eighth bit, sums would overflow on a CPU without VNNI.
        quantize_dynamic(
            model, scratch, ["MatMul"], True, reduce_range=True, nodes_to_quantize=products
        )
    return onnx.load(scratch)


def _for_each_image(body: onnx.GraphProto, size: int, classes: int) -> onnx.GraphProto:
    loop = helper.make_node("Scan", [INPUT], [OUTPUT], body=body, num_scan_inputs=1)
    given = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["batch", size, size, 3])
    made = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch", classes])
    return helper.make_graph([loop], "medtokenbudget", [given], [made])


def _write_new(file: Path, content: bytes) -> None:
    with file.open("xb", buffering=0) as stream:
        try:
            if stream.write(content) < len(content):
                raise OSError(f"Only part of {file} could be written. Is the disk full?")
        except BaseException:
            file.unlink()
            raise


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser warn of much that concerns only their own makers."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
