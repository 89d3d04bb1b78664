import copy
import math
import re

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from methods.vits import images_for, vit
from timm.layers import SwiGLUPacked
from timm.models import VisionTransformerDistilled
from timm.models.vision_transformer import ResPostBlock

import medtokenbudget as mtb
from medtokenbudget.errors import UserError
from medtokenbudget.methods.accelerate import DEFAULT_PRIORS
from medtokenbudget.methods.base import Inside, Reducer, Selector
from medtokenbudget.methods.inside import tome
from medtokenbudget.methods.inside.evit import Evit
from medtokenbudget.methods.inside.tome import Priors, apply_merge, choose_merge
from medtokenbudget.methods.inside.topk import TopK
from medtokenbudget.methods.observation import count_gflops, observe
from medtokenbudget.methods.registry import ACCELERATORS
from medtokenbudget.methods.tokens import Attended, Tokens

from support import ROOT, default_params, save_the_manuals_methods

ARCHITECTURES = {
    "plain": {},
    "layer scale": {"init_values": 0.3},
    "registers": {"reg_tokens": 3, "no_embed_class": True},
    "distilled": {"kind": VisionTransformerDistilled},
    "q/k norm": {"qk_norm": True, "pre_norm": True},
    "average": {"global_pool": "avg"},
    "average with prefix": {"global_pool": "avg", "pool_include_prefix": True},
    "no class token": {"global_pool": "avg", "class_token": False},
    "not square": {"img_size": (16, 36)},
    "any size": {"dynamic_img_size": True, "init_values": 0.3},  # as UNI
    "quick GELU": {"pre_norm": True, "act_layer": "quick_gelu"},  # as CLIP
    "SwiGLU": {"mlp_layer": SwiGLUPacked, "act_layer": "silu", "reg_tokens": 4},  # as Virchow2
    "attention pool": {"global_pool": "map"},
    "average and maximum": {"global_pool": "avgmax"},
}
CASES = [
    (architecture, method)
    for architecture in ARCHITECTURES
    for method in ACCELERATORS
    if architecture != "no class token" or method not in ("topk", "evit")
]


@pytest.mark.parametrize(("architecture", "method"), CASES)
def test_keeping_everything_is_the_plain_model(architecture, method):
    model = vit(**ARCHITECTURES[architecture])
    fast, images = mtb.accelerate(model, method, keep=1), images_for(model)
    torch.testing.assert_close(fast(images), model(images), atol=1e-4, rtol=0)
    assert fast.trace(images).tolist() == [list(range(36))] * 3


@pytest.mark.parametrize(("architecture", "method"), CASES)
def test_a_reduced_model_trains_ignores_its_batch_and_leaves_the_original(architecture, method):
    model = vit(**ARCHITECTURES[architecture])
    images = images_for(model)
    before, fast = model(images), mtb.accelerate(model, method, keep=0.3)
    output = fast(images)
    assert output.shape == before.shape
    assert not torch.allclose(output, before)
    torch.testing.assert_close(fast(images[1:2]), output[1:2], atol=1e-5, rtol=0)
    assert model(images).equal(before)

    output.square().sum().backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())
    half = mtb.accelerate(copy.deepcopy(model).bfloat16(), method, keep=0.3)(images.bfloat16())
    assert half.dtype == torch.bfloat16
    with torch.autocast("cpu", torch.bfloat16):
        assert (fast(images) + half).isfinite().all()


@torch.no_grad()
def test_keeping_everything_on_real_dinov2():
    demo = default_params()["studies"]["demo"]
    model = mtb.load_backbone(demo["backbone"], 112, revision=demo["revision"])
    images = images_for(model, 1)
    for method in ACCELERATORS:
        fast = mtb.accelerate(model, method, keep=1)
        torch.testing.assert_close(fast(images), model(images), atol=1e-4, rtol=0)


def one_pair_at_a_time(model, image, r, priors):
    """Merging by its definition: a merged token is physically repeated in the plain block."""
    prefix, (rows, columns) = model.num_prefix_tokens, model.patch_embed.grid_size
    x = model.norm_pre(model._pos_embed(model.patch_embed(image[None])))[0]
    place = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)) / max(rows, columns)
    held = [[0]] * prefix + [[patch] for patch in range(rows * columns)]
    for index, block in enumerate(model.blocks):
        heeded = priors.attention_weight * (index >= priors.attention_from * len(model.blocks))
        sizes = torch.tensor([len(patches) for patches in held])
        firsts = sizes.cumsum(0) - sizes
        normed = block.norm1(x.repeat_interleave(sizes, 0))
        x = x + block.ls1(block.attn(normed[None]))[0, firsts]
        q, k, _ = block.attn.qkv(normed).view(len(normed), 3, 2, 8).unbind(1)
        q, k = block.attn.q_norm(q), block.attn.k_norm(k)
        salience = ((q[0] * k).sum(-1) / math.sqrt(8)).softmax(0).mean(1)[firsts]
        salience, keys = salience / salience[prefix:].max(), k.mean(1)[firsts]

        pairs, positions = [], range(prefix, len(x))
        for i in (i for i in positions if i % 2 == 0):
            scored = []
            for j in (j for j in positions if j % 2):
                distance = (place[held[i]].mean(0) - place[held[j]].mean(0)).square().sum()
                score = F.cosine_similarity(keys[i], keys[j], 0)
                score -= priors.spatial_weight * (1 - math.exp(-distance / (2 * priors.sigma**2)))
                scored.append((score - heeded * (salience[i] + salience[j]) / 2, i, j))
            pairs.append(max(scored))
        merged = sorted(pairs, reverse=True)[:r]
        for _, i, j in merged:
            x[j] = (len(held[i]) * x[i] + len(held[j]) * x[j]) / (len(held[i]) + len(held[j]))
            held[j] = held[j] + held[i]
        left = [i for i in positions if i not in [source for _, source, _ in merged]]
        order = [*range(prefix), *sorted(left, key=lambda i: i % 2)]
        x, held = x[order], [held[i] for i in order]
        x = x + block.ls2(block.mlp(block.norm2(x)))
    repeated = x.repeat_interleave(torch.tensor([len(patches) for patches in held]), 0)
    owner = {patch: token for token, patches in enumerate(held[prefix:]) for patch in patches}
    return model.forward_head(model.norm(repeated[None])), [owner[p] for p in sorted(owner)]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@torch.no_grad()
def test_merging_equals_its_definition(architecture):
    model = vit(**ARCHITECTURES[architecture])
    priors = Priors(0.3, 0.4, 0.0 if model.cls_token is None else 0.5, attention_from=0.25)
    fast, images = mtb.accelerate(model, "spatial_tome", r=5, **vars(priors)), images_for(model, 1)
    output, owners = one_pair_at_a_time(model, images[0], 5, priors)
    assert fast.trace(images)[0].tolist() == owners
    torch.testing.assert_close(fast(images), output, atol=1e-4, rtol=0)


def test_without_priors_spatial_tome_is_tome():
    model, images = vit(), images_for(vit())
    tome = mtb.accelerate(model, "tome", keep=0.3)(images)
    flat = mtb.accelerate(model, "spatial_tome", keep=0.3, spatial_weight=0, attention_weight=0)
    assert flat(images).equal(tome)
    assert not mtb.accelerate(model, "spatial_tome", keep=0.3)(images).equal(tome)


@given(
    st.integers(2, 6), st.integers(2, 6), st.integers(0, 3), st.integers(1, 9), st.integers(0, 99)
)
def test_merging_conserves_patches_and_the_weighted_sum(rows, columns, prefix, r, seed):
    generator, patches = torch.Generator().manual_seed(seed), rows * columns
    start = torch.randn(2, prefix + patches, 4, generator=generator)
    tokens = Tokens.from_grid(start, (rows, columns))
    for merges in filter(None, tome.merges_at_rate(r, patches, 3)):
        attended = Attended(None, tokens.features[:, None], None)
        tokens = apply_merge(tokens, choose_merge(tokens, attended, merges, Priors(0.2, 0.2)))
    assert (tokens.sizes[:, prefix:].sum(1) == patches).all()
    assert tokens.features[:, :prefix].equal(start[:, :prefix])
    assert tokens.owners[0].bincount()[prefix:].tolist() == tokens.sizes[0, prefix:].tolist()
    weighted = (tokens.features * tokens.sizes[..., None]).sum(1)
    torch.testing.assert_close(weighted, start.sum(1), atol=1e-4, rtol=0)


def test_the_defaults_are_the_first_candidate_in_params():
    assert Priors(**default_params()["priors"]["candidates"][0]) == Priors(**DEFAULT_PRIORS)


@torch.no_grad()
def test_the_unreduced_observation_is_the_plain_models():
    model = vit(init_values=0.3, reg_tokens=1)
    last, maps, images = model.blocks[-1].attn, [], images_for(model)
    last.fused_attn = False
    last.attn_drop.register_forward_hook(lambda *call: maps.append(call[2]))
    tokens, seen = (
        model.forward_features(images),
        observe(mtb.accelerate(model, Reducer, keep=1), images),
    )
    torch.testing.assert_close(seen.pooled, torch.cat([tokens[:, 0], tokens[:, 2:].mean(1)], 1))
    torch.testing.assert_close(seen.attention, maps[0].mean(1)[:, 0, 2:])


@torch.no_grad()
def test_a_merged_observation_pools_by_size_and_shares_attention_before_the_last_merge():
    model = vit(global_pool="avg", fc_norm=False)
    images, fast = images_for(model), mtb.accelerate(model, "tome", r=6)
    seen = observe(fast, images)
    torch.testing.assert_close(model.head(seen.pooled[:, 16:]), fast(images))
    assert seen.owners.equal(fast.trace(images))
    earlier = mtb.accelerate(model, "tome", r=6, blocks=range(3)).trace(images)
    same_share = seen.attention[:, None] == seen.attention[..., None]
    assert same_share.equal(earlier[:, None] == earlier[..., None])
    assert (seen.attention.sum(1) < 1).all()


def test_flops_by_hand():
    def block(attending, left):
        return 4 * attending * 16**2 + 2 * attending**2 * 16 + 8 * left * 16**2

    embedding = 36 * 48 * 16
    assert count_gflops(mtb.accelerate(vit(), Reducer, keep=1).trace, 24) * 1e9 == pytest.approx(
        embedding + 4 * block(37, 37)
    )
    merged = embedding + block(37, 27) + 18 * 18 * 8 + 3 * block(27, 27)
    fast = mtb.accelerate(vit(), "tome", r=10, blocks=[0])
    assert count_gflops(fast.trace, 24) * 1e9 == pytest.approx(merged)


def test_schedules():
    assert 197 - sum(tome.merges_at_rate(13, 196, 12)) == 41
    assert tome.merges_at_rate(9, 20, 5) == [9, 5, 3, 1, 1]
    assert tome.merges_to_keep(0.3, 196, 12) == [12] * 5 + [11] * 7
    assert tome.merges_to_keep(0.01, 40, 7) == [8, 8, 8, 8, 4, 2, 1]
    assert [*TopK(vit()).cuts(12, 196, 0.3)] == [3, 6, 9]


@pytest.mark.parametrize(
    ("method", "options", "tokens", "dropped"),
    [
        ("tome", {"keep": 0.3}, 11, 0),
        ("tome", {"r": 4, "blocks": range(1, 3)}, 28, 0),
        ("topk", {"keep": 0.125}, 5, 31),  # 36, 18, 9, 5
        ("downscale", {"keep": 0.25}, 9, 0),
    ],
)
def test_how_many_tokens_are_left(method, options, tokens, dropped):
    for owners in mtb.accelerate(vit(), method, **options).trace(images_for(vit())):
        assert owners[owners >= 0].unique().tolist() == list(range(tokens))
        assert (owners == -1).sum() == dropped


def test_evit_appends_the_attention_weighted_sum_of_what_it_drops():
    tokens = Tokens.from_grid(torch.tensor([[[9.0], [1], [2], [3], [4]]]), (2, 2))
    fused = Evit(vit()).drop(tokens, torch.tensor([[0, 0.1, 0.3, 0.2, 0.4]]), count=2)
    assert fused.features.flatten().tolist() == pytest.approx([9, 2, 4, 0.1 * 1 + 0.2 * 3])
    assert fused.owners.tolist() == [[-1, 1, -1, 2]]


def test_downscaling_is_timms_own_model_on_a_smaller_image():
    model, images = vit(), images_for(vit())
    fast = mtb.accelerate(model, "downscale", keep=0.45)
    assert fast.trace(images)[0, :12].tolist() == [0, 1, 1, 2, 3, 3, 4, 5, 5, 6, 7, 7]
    output = fast(images)
    model.set_input_size(img_size=(16, 16))
    torch.testing.assert_close(
        output, model(F.interpolate(images, 16, mode="bilinear", antialias=True))
    )


@pytest.mark.parametrize(
    ("changes", "method", "options", "message"),
    [
        ({}, "lats_early", {"keep": 0.5}, "lats_early has trained weights"),
        ({}, "lats", {"keep": 0.5}, "'lats' is not one of"),
        ({}, "tome", {}, "either keep or r"),
        ({}, "tome", {"keep": 0}, "keep must be above 0"),
        ({}, "tome", {"r": 1.5}, "whole number"),
        ({}, "tome", {"keep": 0.01}, "out of reach"),
        ({}, "tome", {"r": 1, "blocks": [4]}, "0 to 3"),
        ({}, "tome", {"r": 1, "sigma": 1}, "takes no sigma"),
        ({}, "topk", {"r": 1}, "neither r nor blocks"),
        ({"block_fn": ResPostBlock}, "tome", {"r": 1}, "not ResPostBlock"),
        ({"patch_drop_rate": 0.1}, "tome", {"r": 1}, "not PatchDropout"),
        (ARCHITECTURES["no class token"], "evit", {"keep": 0.5}, "needs a class token"),
        (
            ARCHITECTURES["no class token"],
            "spatial_tome",
            {"r": 1, "attention_weight": 1},
            "class token",
        ),
    ],
)
def test_what_is_not_supported_is_refused_by_name(changes, method, options, message):
    model = vit(**changes)
    with pytest.raises(UserError, match=message):
        mtb.accelerate(model, method, **options)(images_for(model))


def test_the_manuals_class_is_accelerated_by_the_manuals_lines(tmp_path, monkeypatch):
    save_the_manuals_methods(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.S)
    names = {"model": (model := vit())}
    exec(next(block for block in blocks if "accelerate" in block), names)
    assert (names["fast"].trace(images_for(model)) >= 0).sum(1).tolist() == [25] * 3
    whole = mtb.accelerate(model, names["Unlike"], keep=1)
    torch.testing.assert_close(whole(images_for(model)), model(images_for(model)))


def test_mistakes_in_a_users_class_are_named():
    class Late(Inside):
        def cuts(self, depth, patches, keep):
            return {depth: None}

    class WithPrefix(Inside):
        def cuts(self, depth, patches, keep):
            return {0: lambda tokens, attended: tokens.best(attended.class_attention(), 3)}

    for method, message in {Late: "blocks from 0 to 3", WithPrefix: r"\(3, 36\), not"}.items():
        with pytest.raises(UserError, match=message):
            mtb.accelerate(vit(), method, keep=0.5)(images_for(vit()))
    with pytest.raises(UserError, match="must derive from Before or Inside"):
        mtb.accelerate(vit(), Selector, keep=0.5)
    with pytest.raises(UserError, match="Late takes keep, and neither r nor blocks"):
        mtb.accelerate(vit(), Late, r=2)
