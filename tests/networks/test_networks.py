"""Every kind of timm classifier, from its checkpoint to ONNX."""

import numpy as np
import pytest
import timm
import torch

from medtokenbudget.backbone.checkpoint import Checkpoint
from medtokenbudget.backbone.classifiers import load_classifier
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.errors import UserError
from medtokenbudget.networks.base import Design
from medtokenbudget.networks.registry import build_network
from medtokenbudget.serving.onnx_file import open_session
from medtokenbudget.serving.onnx_graph import NothingToQuantise, to_onnx
from medtokenbudget.serving.predictor import Predictor

from support import save_classifier

PIXELS = torch.randint(256, (2, 64, 64, 3), generator=torch.Generator().manual_seed(0)).byte()
# Channels first, a head with a layer after its pool, channels last, and tokens without a prefix.
KINDS = ["test_resnet", "mobilenetv4_conv_small_035", "test_mambaout", "test_vit2"]


def network_of(folder, architecture, masks):
    stock = save_classifier(folder, architecture)
    return stock, build_network(load_classifier(Checkpoint.at(folder), 64), Design(3, 64, masks))


@pytest.mark.parametrize("architecture", KINDS[:3])
@pytest.mark.parametrize("masks", [False, True])
def test_it_starts_from_the_features_that_timm_gives(tmp_path, architecture, masks):
    stock, network = network_of(tmp_path, architecture, masks)
    images = normalise(PIXELS, stock)
    expected = stock.forward_head(stock.forward_features(images), pre_logits=True)
    torch.testing.assert_close(network.pool(images).features, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("architecture", KINDS)
def test_the_scores_decide_what_is_pooled_and_pictured(tmp_path, architecture):
    _, network = network_of(tmp_path, architecture, masks=True)
    images = normalise(PIXELS, network.backbone)
    before = network.pool(images).features
    torch.nn.init.normal_(network.pooling.weight)
    network.pooling.weight.data /= network.pool(images).scores.std(1).mean()
    _, picture, scores = network(PIXELS)
    assert not torch.equal(network.pool(images).features, before)
    assert (picture.gather(1, scores.argmax(1, keepdim=True)) >= 0).all()
    assert (picture.gather(1, scores.argmin(1, keepdim=True)) < 0).all()


def test_weights_that_do_not_fit_are_refused(tmp_path):
    save_classifier(tmp_path, "test_resnet")
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace("test_resnet", "test_efficientnet"))
    with pytest.raises(UserError, match="timm cannot load test_efficientnet"):
        load_classifier(Checkpoint.at(tmp_path), 64)


@pytest.mark.parametrize(
    ("architecture", "size", "problem"),
    [("test_resnet", 32, "1 cell"), ("test_convnext", 8, "Kernel")],
)
def test_a_size_that_leaves_no_grid_is_refused(architecture, size, problem):
    with pytest.raises(UserError, match=f"cannot run at {size} pixels with masks: .*{problem}"):
        build_network(timm.create_model(architecture), Design(3, size, masks=True))


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["mobilenetv4_conv_small", "efficientnet_b0"])
def test_a_cnn_of_real_width_agrees_with_torch_as_onnx(tmp_path, architecture):
    _, network = network_of(tmp_path, architecture, masks=True)
    for _ in range(40):  # without its statistics, a random CNN gives features near zero
        network.train()(PIXELS.repeat(2, 1, 1, 1))
    for weight in (network.head.weight, network.pooling.weight):
        torch.nn.init.normal_(weight, std=0.03)

    class Served(Predictor):
        def forward(self, pixels):
            return self.network(pixels).logits.softmax(1), None

    served = Served(network.backbone)
    served.network = network
    expected, _ = served.eval().requires_grad_(False).run(PIXELS.numpy())
    session = open_session(to_onnx(served, 64, 3, int8=False).SerializeToString(), 1)
    assert np.ptp(expected, axis=0).max() > 0.01
    assert session.run(None, {"pixels": PIXELS.numpy()})[0] == pytest.approx(expected, abs=1e-3)
    with pytest.raises(NothingToQuantise):
        to_onnx(served, 64, 3, int8=True)
