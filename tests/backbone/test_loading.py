import copy
import json
import pickle

import pytest
import torch
import transformers
from timm.models import VisionTransformer

import medtokenbudget as mtb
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


def dinov2(folder, kind, **options):
    config = getattr(transformers, kind).config_class(**SMALL, patch_size=8, **options)
    return saved(folder, getattr(transformers, kind)(config))


@torch.no_grad()
@pytest.mark.parametrize("swiglu", [False, True])
@pytest.mark.parametrize("kind", ["Dinov2Model", "Dinov2WithRegistersModel"])
def test_dinov2_equals_transformers_and_accelerates(tmp_path, kind, swiglu):
    theirs = dinov2(tmp_path, kind, use_swiglu_ffn=swiglu)
    ours, images = mtb.load_backbone(tmp_path), torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(ours.forward_features(images), theirs(images).last_hidden_state)
    fast = mtb.accelerate(ours, "tome", keep=1)
    torch.testing.assert_close(fast(images), theirs(images).pooler_output)


CLASSIFIERS = ["Dinov2ForImageClassification", "Dinov2WithRegistersForImageClassification"]


@torch.no_grad()
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_dinov2_classifier_equals_transformers_at_any_size(tmp_path, kind):
    theirs = dinov2(tmp_path, kind, num_labels=3)
    for size in (32, 16, 48):
        ours, images = mtb.load_backbone(tmp_path, size), torch.randn(2, 3, size, size)
        torch.testing.assert_close(pickle.loads(pickle.dumps(ours))(images), theirs(images).logits)
    assert (type(ours), ours.global_pool) == (VisionTransformer, "token")
    assert "label_names" not in ours.pretrained_cfg
    assert mtb.load_backbone(tmp_path, 48, num_classes=0)(images).shape == (2, 32)


@torch.no_grad()
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_dinov2_classifier_accelerates(tmp_path, kind):
    theirs, images = dinov2(tmp_path, kind, num_labels=3), torch.randn(2, 3, 32, 32)
    fast = mtb.accelerate(mtb.load_backbone(tmp_path), "tome", keep=1)
    torch.testing.assert_close(fast(images), theirs(images).logits)


def test_a_dinov2_classifier_takes_a_new_head(tmp_path):
    dinov2(tmp_path, CLASSIFIERS[0], num_labels=3)
    loaded = mtb.load_backbone(tmp_path, dtype=torch.float64)
    fast = copy.deepcopy(mtb.accelerate(loaded, "tome", keep=0.5))
    images = torch.randn(2, 3, 32, 32).double()
    fast.reset_classifier(5)
    assert (fast(images).shape, loaded(images).shape) == ((2, 5), (2, 3))
    fast.reset_classifier(0, "avg")
    torch.testing.assert_close(fast(images), fast.forward_features(images)[:, 1:].mean(1))
    assert fast.default_cfg == fast.pretrained_cfg
    with pytest.raises(UserError, match="give num_classes: 0"):
        mtb.load_backbone(tmp_path, global_pool="")


def test_a_pretraining_decoder_is_left_out(tmp_path, caplog):
    config = transformers.ViTConfig(**SMALL, intermediate_size=8)
    saved(tmp_path, transformers.ViTForMaskedImageModeling(config))
    mtb.load_backbone(tmp_path)
    assert "left out: decoder." in caplog.text


@torch.no_grad()
def test_a_pickled_state_dict_with_transformers_names_in_memory(tmp_path):
    labels = {"id2label": {0: "b", 1: "a"}, "use_swiglu_ffn": True}
    theirs, images = dinov2(tmp_path, CLASSIFIERS[0], **labels), torch.randn(2, 3, 32, 32)
    (tmp_path / "model.safetensors").unlink()
    torch.save(theirs.state_dict(), tmp_path / "pytorch_model.bin")
    torch.save({"learning_rate": 0.1}, tmp_path / "training_args.bin")
    ours = mtb.load_backbone(tmp_path)
    torch.testing.assert_close(ours(images), theirs(images).logits)
    assert ours.pretrained_cfg["label_names"] == {"0": "b", "1": "a"}


def test_normalisation_is_the_preprocessors_or_the_users(tmp_path, caplog):
    saved(tmp_path, transformers.ViTModel(transformers.ViTConfig(**SMALL, intermediate_size=8)))
    unscaled = {"do_rescale": False, "image_mean": 127.5, "image_std": [51, 102, 255]}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(unscaled))
    found = mtb.load_backbone(tmp_path).pretrained_cfg
    assert (found["mean"], found["std"]) == ((0.5, 0.5, 0.5), (0.2, 0.4, 1.0))
    assert "left out: pooler." in caplog.text
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(UserError, match="Give mean and std"):
        mtb.load_backbone(tmp_path)
    assert mtb.load_backbone(tmp_path, mean=0, std=0.5).pretrained_cfg["std"] == (0.5, 0.5, 0.5)


def test_an_image_below_the_patch_size_is_named(tmp_path):
    dinov2(tmp_path / "transformers", "Dinov2Model")
    save_tiny_vit(tmp_path / "timm", patch_size=8)
    for folder in tmp_path.iterdir():
        for size in (7, (32, 7)):
            with pytest.raises(UserError, match="size, 7, is below the backbone's patch size, 8"):
                mtb.load_backbone(folder, size)


def test_a_timm_folder_keeps_its_weights_and_statistics(tmp_path):
    original, images = save_tiny_vit(tmp_path), torch.randn(2, 3, 32, 32)
    loaded = mtb.load_backbone(tmp_path)
    assert loaded(images).equal(original(images))
    assert tuple(loaded.pretrained_cfg["mean"]) == (0.4, 0.5, 0.6)
    assert mtb.load_backbone(tmp_path, img_size=48).patch_embed.grid_size == (12, 12)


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
