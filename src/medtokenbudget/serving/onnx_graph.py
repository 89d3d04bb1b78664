"""A classifier as an ONNX graph.

The graph classifies one image, and a loop around it takes any batch. So every shape is fixed, a
user's method needs no care for a free batch, and in int8 no image changes another's scales.
"""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from medtokenbudget.errors import UserError
from medtokenbudget.serving.onnx_file import INPUT, OUTPUT
from medtokenbudget.serving.predictor import Predictor

OPSET = 20


class NothingToQuantise(UserError):
    def __init__(self) -> None:
        super().__init__(
            "int8 speeds up a backbone's linear layers, and this model runs none: nothing to "
            "quantise. Leave --int8 out."
        )


def to_onnx(predictor: Predictor, size: int, classes: int, int8: bool) -> onnx.ModelProto:
    """For images of `size` pixels a side."""
    # Scorers and classifiers cost little and decide much, so they stay in fp32.
    body = getattr(predictor.backbone, "blocks", predictor.backbone)
    layers = [layer for layer in body.modules() if isinstance(layer, nn.Linear)]
    if int8 and not layers:
        raise NothingToQuantise
    example = torch.zeros(size, size, 3, dtype=torch.uint8)
    with _quiet():
        program = torch.onnx.export(
            _OneImage(predictor).eval(), (example,), opset_version=OPSET, verbose=False
        )
    assert program is not None
    model = program.model_proto
    model = _quantised(model, layers) if int8 else model
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.initializer, *graph.input):
        part.ClearField("metadata_props")  # stack traces, with this machine's paths
    graph.CopyFrom(_for_each_image(graph, size, classes))
    return model


class _OneImage(nn.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, image: Tensor) -> Tensor:
        """uint8 [H, W, 3] to probabilities [C]."""
        return self.predictor(image[None])[0][0]


def _quantised(model: onnx.ModelProto, layers: list[nn.Linear]) -> onnx.ModelProto:
    _fold_transposes(model.graph)
    # The exporter renames weights, so they are found by their values.
    wanted = {hash(layer.weight.T.numpy().tobytes()) for layer in layers}
    weights = {tensor.name for tensor in model.graph.initializer if hash(tensor.raw_data) in wanted}
    products = [node.name for node in model.graph.node if weights.intersection(node.input)]
    if not products:  # the quantiser would then take every one
        raise NothingToQuantise
    model.graph.ClearField("value_info")  # the quantiser transposes weights, but not their shapes
    with tempfile.TemporaryDirectory() as scratch, _quiet():
        file = Path(scratch, "int8.onnx")
        # With a weight's eighth bit, sums would overflow on a CPU without VNNI.
        quantize_dynamic(
            model, file, ["MatMul"], True, reduce_range=True, nodes_to_quantize=products
        )
        return _without_zero_points(onnx.load(file))


def _fold_transposes(graph: onnx.GraphProto) -> None:
    """The exporter leaves a large weight that is used twice behind a Transpose, which hides it."""
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    for node in [node for node in graph.node if node.op_type == "Transpose"]:
        if node.input[0] in matrices:
            axes = helper.get_node_attr_value(node, "perm")
            values = numpy_helper.to_array(matrices[node.input[0]]).transpose(axes)
            graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
            graph.node.remove(node)


def _without_zero_points(model: onnx.ModelProto) -> onnx.ModelProto:
    """Those of the weights are all 0, and ONNX Runtime would spend 5% of its time on them."""
    graph = model.graph
    products = (node for node in graph.node if node.op_type == "MatMulInteger")
    unused = {node.input.pop() for node in products}
    for tensor in [tensor for tensor in graph.initializer if tensor.name in unused]:
        assert not numpy_helper.to_array(tensor).any()
        graph.initializer.remove(tensor)
    return model


def _for_each_image(body: onnx.GraphProto, size: int, classes: int) -> onnx.GraphProto:
    loop = helper.make_node("Scan", [INPUT], [OUTPUT], body=body, num_scan_inputs=1)
    given = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["batch", size, size, 3])
    made = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch", classes])
    return helper.make_graph([loop], "medtokenbudget", [given], [made])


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
