import json

import pytest
import torch
import transformers

import medtokenbudget as mtb
from medtokenbudget.backbone.loading import _repository
from medtokenbudget.errors import UserError

from support import default_params, save_tiny_vit

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 32}


def saved(folder, model):
    torch.manual_seed(0)
    for parameter in model.parameters():  # or norms and biases could be swapped unnoticed
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    statistics = {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.4, 0.5, 0.6]}
    (folder / "preprocessor_config.json").write_text(json.dumps(statistics))
    return model.eval()


@torch.no_grad()
def test_real_dinov2_equals_transformers():
    demo = default_params()["studies"]["demo"]
    ours = mtb.load_backbone(demo["backbone"], revision=demo["revision"])
    theirs = transformers.AutoModel.from_pretrained(demo["backbone"], revision=demo["revision"])
    # At the checkpoint's own size: the two libraries resample position embeddings differently.
    images = torch.randn(1, 3, 518, 518, generator=torch.Generator().manual_seed(0))
    expected = theirs(images).last_hidden_state
    torch.testing.assert_close(ours.forward_features(images), expected, atol=1e-3, rtol=1e-3)
    assert ours.pretrained_cfg["mean"] == (0.485, 0.456, 0.406)


@torch.no_grad()
def test_a_vit_classifier_equals_transformers(tmp_path):
    config = transformers.ViTConfig(**SMALL, patch_size=8, intermediate_size=48, num_labels=5)
    theirs = saved(tmp_path, transformers.ViTForImageClassification(config))
    ours, images = mtb.load_backbone(tmp_path), torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(ours(images), theirs(images).logits)
    assert ours.pretrained_cfg["std"] == (0.4, 0.5, 0.6)
    assert mtb.load_backbone(tmp_path, (16, 48)).forward_features(
        torch.ones(1, 3, 16, 48)
    ).shape == (1, 13, 32)


def test_a_timm_folder_keeps_its_weights_and_statistics(tmp_path):
    original, images = save_tiny_vit(tmp_path), torch.randn(2, 3, 32, 32)
    loaded = mtb.load_backbone(tmp_path)
    assert loaded(images).equal(original(images))
    assert tuple(loaded.pretrained_cfg["mean"]) == (0.4, 0.5, 0.6)
    assert mtb.load_backbone(tmp_path, img_size=48).patch_embed.grid_size == (12, 12)


def test_a_timm_name_stands_for_its_own_weights():
    name = "vit_small_patch16_224.augreg_in21k_ft_in1k"
    assert _repository(name) == f"timm/{name}"
    with pytest.raises(UserError, match="no weights"):
        mtb.load_backbone("vit_small_patch16_224.no_such_tag")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "swin"}, "model_type = swin"),
        ({"hidden_act": "relu"}, "hidden_act = relu"),
        ({"num_hidden_layers": 3}, "do not fit"),
        ({"architecture": "resnet18"}, "not a timm VisionTransformer"),
    ],
)
def test_what_cannot_be_loaded_faithfully_is_refused(tmp_path, change, message):
    saved(tmp_path, transformers.ViTModel(transformers.ViTConfig(**SMALL, intermediate_size=8)))
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(UserError, match=message):
        mtb.load_backbone(tmp_path)
