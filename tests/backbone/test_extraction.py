import math

import numpy as np
import pytest
import timm
import torch

import medtokenbudget as mtb
from medtokenbudget.backbone.extraction import (
    Extractor,
    attention_entropy,
    attention_signals,
    local_contrast,
)
from medtokenbudget.backbone.features import FeatureStore, write_shard
from medtokenbudget.errors import UserError
from medtokenbudget.runtime import Compute

from support import random_features, save_tiny_vit

PIXELS = torch.randint(256, (2, 32, 32, 3), generator=torch.Generator().manual_seed(0)).byte()


def test_entropy_is_not_renormalised():
    attention = torch.tensor([[[0.5, 0.5], [1, 0]], [[0.25, 0], [0.25, 0.25]]])
    torch.testing.assert_close(attention_entropy(attention), torch.tensor([[0, 1], [0.5, 0]]))


@pytest.mark.parametrize(
    ("neighbours", "expected"), [("raster", [1, 1, 1.5, 2]), ("grid", [0.5, 1, 1, 1.5])]
)
def test_local_contrast(neighbours, expected):
    tokens = torch.tensor([[[2.0, 0], [0, 1], [1, 0], [-3, 0]]])
    assert local_contrast(tokens, neighbours)[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("variant", [{}, {"init_values": 0.5, "reg_tokens": 2, "qk_norm": True}])
@torch.no_grad()
def test_signals_come_from_the_attention_that_the_model_applies(tmp_path, variant):
    save_tiny_vit(tmp_path, **variant)
    model = mtb.load_backbone(tmp_path)
    model.blocks[-1].attn.qkv.weight *= 10  # far from uniform attention
    features = Extractor(model, Compute())(PIXELS)

    applied, last = [], model.blocks[-1].attn
    last.fused_attn = False
    last.attn_drop.register_forward_hook(lambda *call: applied.append(call[2].mean(1)))
    images = (PIXELS / 255 - torch.tensor([0.4, 0.5, 0.6])) / torch.tensor([0.1, 0.2, 0.3])
    output = model.forward_features(images.permute(0, 3, 1, 2))
    among_patches, from_class = applied[0][:, -64:, -64:], applied[0][:, 0, -64:]
    entropy = -(among_patches * among_patches.log()).sum(-1)
    norm = output[:, -64:].norm(dim=-1)

    torch.testing.assert_close(features.tokens, output[:, -64:])
    torch.testing.assert_close(features.class_token, output[:, 0])
    torch.testing.assert_close(features.entropy, 1 - entropy / math.log(64))
    torch.testing.assert_close(features.teacher, from_class / from_class.amax(1, keepdim=True))
    torch.testing.assert_close(features.norm, norm / norm.amax(1, keepdim=True))


@torch.no_grad()
def test_the_authors_attention_skips_the_norm_and_changes_no_token(tmp_path):
    save_tiny_vit(tmp_path)
    model, entering = mtb.load_backbone(tmp_path), []
    last = model.blocks[-1]
    last.attn.qkv.weight *= 10
    last.register_forward_pre_hook(lambda _, given: entering.append(given[0]))
    applied, authors = (
        Extractor(model, Compute(), "raster", a)(PIXELS) for a in ("applied", "authors")
    )
    queries, keys, _ = last.attn.qkv(entering[0]).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
    from_class = (queries @ keys.mT / 4).softmax(-1).mean(1)[:, 0, 1:]
    torch.testing.assert_close(authors.teacher, from_class / from_class.amax(1, keepdim=True))
    assert not authors.teacher.allclose(applied.teacher)
    assert authors.tokens.equal(applied.tokens)


def test_bf16_tokens_point_the_same_way(tmp_path):
    save_tiny_vit(tmp_path)
    model = mtb.load_backbone(tmp_path)
    full, half = (Extractor(model, Compute(precision=p))(PIXELS).tokens for p in ("fp32", "bf16"))
    assert not full.equal(half)
    assert torch.cosine_similarity(full, half, dim=-1).mean() > 0.999


def test_the_store_reads_rows_across_shards_and_views(tmp_path):
    written = {}
    for view in range(2):
        for shard, images in enumerate([3, 2]):
            (folder := tmp_path / f"{view}-{shard}").mkdir()
            written[view, shard] = random_features(images, seed=2 * view + shard)
            write_shard(folder, [written[view, shard]], images)
    store = FeatureStore([[tmp_path / f"{view}-{shard}" for shard in (0, 1)] for view in (0, 1)])
    read = store.read(torch.tensor([4, 2]), views=torch.tensor([0, 1]))
    assert read.tokens[0].equal(written[0, 1].tokens[1].half().float())
    assert read.teacher[1].equal(written[1, 0].teacher[2])


def test_tokens_too_large_for_half_precision_are_refused(tmp_path):
    with pytest.raises(UserError, match="not finite"):
        write_shard(tmp_path, [random_features(tokens=torch.full((3, 36, 32), 1e6))], 3)


@pytest.mark.parametrize("limit", [1, 3000])
def test_attention_taken_in_parts_gives_the_same_signals(limit):
    queries, keys = torch.randn(2, 3, 2, 19, 8, generator=torch.Generator().manual_seed(0))
    attention = (queries @ keys.mT).softmax(-1).mean(1)
    expected = attention_entropy(attention[:, 3:, 3:]), attention[:, 0, 3:]
    expected += (attention[:, :, 3:].sum(1),)
    torch.testing.assert_close(attention_signals(queries, keys, 3, limit), expected)


def test_a_shard_written_in_batches_is_what_numpy_would_save(tmp_path):
    batches = [random_features(3), random_features(2, seed=1)]
    write_shard(tmp_path, batches, 5)
    np.save(tmp_path / "whole.npy", torch.cat([batch.tokens for batch in batches]).half())
    assert (tmp_path / "tokens.npy").read_bytes() == (tmp_path / "whole.npy").read_bytes()


def test_blocks_without_an_attention_layer_are_refused_by_name():
    model = timm.create_model("vit_base_patch16_xp_224", embed_dim=12, depth=1)
    with pytest.raises(UserError, match="attention of a ParallelScalingBlock"):
        Extractor(model, Compute())
