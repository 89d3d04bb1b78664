"""Every product with a block's weights is in int8, at a width where the exporter treats weights
as large."""

import onnx
import pytest
import timm
import torch
from torch import nn

from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.errors import UserError
from medtokenbudget.methods.accelerate import DEFAULT_PRIORS
from medtokenbudget.methods.observation import build, observe
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.onnx_file import INPUT, open_session
from medtokenbudget.serving.onnx_graph import to_onnx
from medtokenbudget.serving.predictor import Predictor

from support import TINY_VIT

pytestmark = pytest.mark.slow
WIDTH = 128
AFTER = ["applied", "authors"]  # the methods after the backbone all read one of these two passes


def weighed(features):
    return (features.tokens * features.teacher[..., None]).mean(1)


class Pooled(Predictor):
    """A method's pooled features, where an exported model gives probabilities."""

    def __init__(self, method):
        torch.manual_seed(0)
        vit = timm.create_model("vit_tiny_patch16_224", **TINY_VIT | {"embed_dim": WIDTH})
        super().__init__(vit)
        if method in AFTER:
            extractor = Extractor(vit, Compute(), "raster", method)
            self.backbone = extractor.model
            self.read = lambda pixels: weighed(extractor(pixels))
        else:
            spec = METHODS[method]
            options = spec.options | (DEFAULT_PRIORS if spec.priors else {})
            self.fast = build(vit, spec.target, 0.5, options)
            self.read = lambda pixels: observe(self.fast, normalise(pixels, vit)).pooled
        self.eval().requires_grad_(False)

    def forward(self, pixels):
        return self.read(pixels), None


@pytest.mark.parametrize("method", [*AFTER, *(n for n, spec in METHODS.items() if not spec.after)])
def test_every_layer_of_the_blocks_is_quantised(method):
    predictor, called = Pooled(method), []
    pixels = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8)
    layers = [layer for layer in predictor.backbone.blocks.modules() if type(layer) is nn.Linear]
    hooks = [
        layer.register_forward_hook(lambda layer, *_: called.append(layer)) for layer in layers
    ]
    expected, _ = predictor(pixels)
    for hook in hooks:
        hook.remove()
    if method == "authors":
        called.pop()  # the last attention runs twice, and its second output is not used

    model = to_onnx(predictor, 32, expected.shape[1], int8=True)
    body = onnx.helper.get_node_attr_value(model.graph.node[0], "body")
    assert [node.op_type for node in body.node].count("MatMulInteger") == len(called) >= 4
    weights = sum(layer.weight.numel() for layer in set(called))
    assert weights < model.ByteSize() < 2 * weights + 100_000  # a byte each, where fp32 has four
    (found,) = open_session(model.SerializeToString(), 1).run(None, {INPUT: pixels.numpy()})
    assert torch.cosine_similarity(torch.from_numpy(found), expected) > 0.98


def test_a_model_that_runs_no_block_is_refused():
    predictor = Pooled("vanilla")
    predictor.read = lambda pixels: pixels.float().mean((1, 2))
    with pytest.raises(UserError, match="nothing to quantise"):
        to_onnx(predictor, 32, 3, int8=True)
