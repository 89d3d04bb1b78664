"""Tokens and dense features of an accelerated model."""

import pytest
import torch
from methods.vits import METHODS, accelerated, images_for, vit
from timm.layers import SwiGLUPacked
from timm.models import VisionTransformerDistilled
from timm.models._features import FeatureGetterNet
from torch import nn
from torch.testing import assert_close

import medtokenbudget as mtb
from medtokenbudget.errors import UserError
from medtokenbudget.methods.observation import observe

POOLS = [
    *({"global_pool": pool} for pool in ("token", "avg", "max", "avgmax", "map", "prr", "")),
    {"global_pool": "avg", "pool_include_prefix": True, "reg_tokens": 2},
    {"kind": VisionTransformerDistilled},
]


class ClassAndMean(nn.Module):
    def forward(self, tokens):
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pool", POOLS, ids=str)
@torch.no_grad()
def test_the_head_makes_the_output_of_the_features(method, pool):
    model, fast, images = accelerated(method, **pool)
    features = fast.forward_features(images)
    fast(images.flip(0))  # which must leave nothing behind
    assert_close(fast.forward_head(features.clone()), fast(images))
    assert_close(model.forward_head(features), observe(fast, images).output)
    assert_close(
        fast.head(fast.forward_head(features, True)), model.head(model.forward_head(features, True))
    )
    if "tome" in str(method) or model.global_pool in ("token", "avg", ""):
        assert features.shape == model.forward_features(images).shape


@pytest.mark.parametrize("method", ["tome", "topk", "evit"])
def test_each_patch_has_the_token_that_trace_names(method):
    _, fast, images = accelerated(method, reg_tokens=2)
    grid, tokens = fast.forward_features(images), fast.forward_tokens(images)
    assert grid[:, :3].equal(tokens[:, :3])
    for image, owners in enumerate(fast.trace(images)):
        held = owners >= 0
        assert grid[image, 3:][held].equal(tokens[image, 3:][owners[held]])


@pytest.mark.parametrize("method", METHODS)
def test_a_model_without_a_pool_is_pooled_by_its_users_lines(method):
    virchow2 = {"mlp_layer": SwiGLUPacked, "act_layer": "silu", "reg_tokens": 4, "num_classes": 0}
    model, fast, images = accelerated(method, global_pool="", **virchow2)
    output, seen = fast(images), observe(fast, images)
    assert output.shape == model(images).shape
    assert_close(torch.cat([output[:, 0], output[:, 5:].mean(1)], dim=1), seen.pooled)
    assert_close(output, seen.output)


@pytest.mark.parametrize("method", METHODS)
def test_a_pool_of_its_own_counts_tokens_by_size(method):
    model, fast, images = accelerated(method, num_classes=0, pool_include_prefix=True)
    model.attn_pool = ClassAndMean()
    assert_close(fast(images), observe(fast, images).pooled)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"indices": 2, "norm": True, "output_fmt": "NLC", "return_prefix_tokens": True},
        {"indices": [2, -4], "stop_early": True},
        {"indices": [1], "intermediates_only": True},
        {"output_dict": True, "return_prefix_tokens": True},
        {"output_dict": True, "intermediates_only": True},
    ],
    ids=str,
)
def test_intermediates_of_every_token_are_timms(options):
    model = vit(img_size=(16, 36), reg_tokens=1)
    fast, images = mtb.accelerate(model, "tome", keep=1), images_for(model)
    assert_close(*(either.forward_intermediates(images, **options) for either in (fast, model)))


def test_intermediates_are_unmerged_block_by_block():
    model, images = vit(), images_for(vit(), 1)
    fast = mtb.accelerate(model, "tome", r=6, blocks=[1, 2, 3])
    layers = fast.get_intermediate_layers(images, 4, norm=True)
    assert_close(layers[0], model.get_intermediate_layers(images, 4, norm=True)[0])
    assert_close(layers[-1], fast.forward_features(images)[:, 1:])
    for depth, (layer,) in enumerate(layers, 1):
        (owners,) = fast.trace(images, depth)
        assert owners.max() == 35 - 6 * (depth - 1)
        assert (layer[:, None] == layer).all(-1).equal(owners[:, None] == owners)
    with pytest.raises(UserError, match="depth must be from 0 to 4"):
        fast.trace(images, 5)


@pytest.mark.parametrize("method", ["tome", "topk"])
def test_timms_feature_getter_prunes_blocks_without_moving_cuts(method):
    model, fast, images = accelerated(method)
    expected = fast.forward_intermediates(images, [0, 2], intermediates_only=True)
    assert_close(FeatureGetterNet(fast, [0, 2])(images), expected)
    assert len(model.blocks) == 3


def test_masks_are_refused():
    _, fast, images = accelerated()
    for call in (fast, fast.forward_features, fast.get_intermediate_layers):
        with pytest.raises(UserError, match="attn_mask"):
            call(images, attn_mask=torch.zeros(37, 37))
