"""Weights in timm's naming: from the hub, from folders, and as training leaves them."""

import argparse
import json
import os
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import yaml
from safetensors.torch import save_file
from timm.layers import SwiGLUPacked
from torch import nn

import medtokenbudget as mtb
from medtokenbudget.backbone import finding
from medtokenbudget.config import validate_params
from medtokenbudget.errors import UserError
from medtokenbudget.serving.card import read_card, write_card
from medtokenbudget.settings import StudySettings
from medtokenbudget.steps import backbone

from project import Project
from support import Mirror, default_params

SMALL = {"embed_dim": 32, "depth": 2, "num_heads": 2}
TINY = SMALL | {"patch_size": 8}
VIT = "vit_tiny_patch16_224"
SWIGLU = {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU}
COLOURS = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
FEATURES = COLOURS | {"input_size": [3, 224, 224], "fixed_input_size": False, "num_classes": 0}
IMAGES = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))

# By repository: config.json, the arguments that the model's card gives, and the file of weights.
FOUNDATION = {
    "MahmoodLab/UNI": (
        # timm ignores arguments at the top of a config, so the card repeats init_values.
        {"architecture": "vit_large_patch16_224", "init_values": 1.0, "global_pool": "token"},
        {"init_values": 1e-5, "dynamic_img_size": True},
        "pytorch_model.bin",
    ),
    "MahmoodLab/UNI2-h": (
        {"architecture": "vit_giant_patch14_224"},
        SWIGLU
        | {"img_size": 224, "patch_size": 14, "init_values": 1e-5, "mlp_ratio": 2.66667 * 2}
        | {"num_classes": 0, "no_embed_class": True, "reg_tokens": 8, "dynamic_img_size": True},
        "pytorch_model.bin",
    ),
    "prov-gigapath/prov-gigapath": (
        {
            "architecture": "vit_giant_patch14_dinov2",
            "global_pool": "token",
            "model_args": {"img_size": 224, "in_chans": 3, "patch_size": 16, "num_classes": 0}
            | {"init_values": 1e-5, "mlp_ratio": 5.33334},
        },
        {},
        "pytorch_model.bin",
    ),
    "paige-ai/Virchow2": (
        {
            "architecture": "vit_huge_patch14_224",
            "model_args": {"img_size": 224, "init_values": 1e-5, "num_classes": 0, "reg_tokens": 4}
            | {"mlp_ratio": 5.3375, "global_pool": "", "dynamic_img_size": True},
        },
        SWIGLU,
        "model.safetensors",
    ),
}


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """Gives a repository's folder in an offline cache. `asked` has the files asked for."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.chdir(tmp_path)

    def repository(name):
        root = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        for folder in ("refs", f"snapshots/{'a' * 40}"):
            (root / folder).mkdir(parents=True)
        (root / "refs/main").write_text("a" * 40)
        return root / "snapshots" / ("a" * 40)

    def download(name, **options):
        repository.asked += options["allow_patterns"]
        return huggingface_hub.snapshot_download(name, **options)

    repository.asked = []
    monkeypatch.setattr(finding, "snapshot_download", download)
    with torch.no_grad():
        yield repository


def random_vit(architecture=VIT, **arguments):
    torch.manual_seed(0)
    model = timm.create_model(architecture, **arguments)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def tiny_vit(**changes):
    return random_vit(**TINY | {"img_size": 32, "num_classes": 3} | changes)


def save(folder, model, config, file="model.safetensors"):
    (save_file if file == "model.safetensors" else torch.save)(model.state_dict(), folder / file)
    (folder / "config.json").write_text(json.dumps(config))


def publish(hub, name):
    """Returns timm's own reading of the repository, and the arguments that it needed."""
    config, card, file = FOUNDATION[name]
    config, card = config | {"num_classes": 0, "pretrained_cfg": FEATURES}, card | SMALL
    arguments = {"num_classes": 0} | config.get("model_args", {}) | card
    save(folder := hub(name), random_vit(config["architecture"], **arguments), config, file)
    (folder / "slide_encoder.pth").write_bytes(b"another model")
    return timm.create_model(f"local-dir:{folder}", pretrained=True, **card).eval(), card


def load_file_of(saved, **arguments):
    torch.save(saved, "best.pth")
    return mtb.load_backbone("best.pth", **{"architecture": VIT} | TINY | arguments)


@pytest.mark.parametrize("name", FOUNDATION)
def test_a_foundation_model_equals_timms(hub, name, caplog):
    (theirs, card), images = publish(hub, name), torch.randn(1, 3, 224, 224)
    ours = mtb.load_backbone(name, **card)
    assert ours(images).equal(theirs(images))
    assert timm.data.resolve_model_data_config(ours) == timm.data.resolve_model_data_config(theirs)
    assert "state_dict" not in ours.pretrained_cfg
    assert hub.asked[-1] == FOUNDATION[name][2]  # and no other weights
    assert not caplog.text


@pytest.mark.parametrize("name", FOUNDATION)
def test_a_foundation_model_accelerates(hub, name):
    (theirs, card), images = publish(hub, name), torch.randn(1, 3, 224, 224)
    fast = mtb.accelerate(mtb.load_backbone(f"hf-hub:{name}@main", **card), "tome", keep=1)
    torch.testing.assert_close(fast(images), theirs(images))


@pytest.mark.parametrize(
    ("name", "forgotten", "message"),
    [
        ("MahmoodLab/UNI", ["init_values"], "no place for blocks.0.ls1.gamma"),
        ("MahmoodLab/UNI2-h", ["reg_tokens", "no_embed_class"], "no place for reg_token"),
        ("MahmoodLab/UNI2-h", ["mlp_ratio", *SWIGLU], "Shapes differ for blocks.0.mlp.fc1"),
        ("paige-ai/Virchow2", SWIGLU, "Shapes differ for blocks.0.mlp.fc2"),
        ("paige-ai/Virchow2", ["act_layer"], "give act_layer too"),
        ("prov-gigapath/prov-gigapath", ["depth"], "lacks blocks.2"),
    ],
)
def test_without_an_argument_the_weights_that_do_not_fit_are_named(hub, name, forgotten, message):
    _, card = publish(hub, name)
    with pytest.raises(UserError, match=message):
        mtb.load_backbone(name, **{key: card[key] for key in card if key not in forgotten})


def test_a_studys_entry_loads_without_its_yaml(tmp_path, caplog):
    theirs = tiny_vit(**SWIGLU, init_values=1e-5)
    torch.save({"model": theirs.state_dict()}, file := tmp_path / "best.pt")
    text = "{mlp_layer: SwiGLUPacked, act_layer: silu, init_values: 1e-5, norm_layer: LayerNorm}"
    arguments = yaml.safe_load(text) | TINY | {"architecture": VIT}
    (entry := tmp_path / "entry").mkdir()
    backbone.run(entry, str(file), None, arguments, 32, False, None)
    assert "set keep_head: true" in caplog.text
    caplog.clear()
    assert mtb.load_backbone(entry, 32)(IMAGES).equal(theirs(IMAGES))
    assert not caplog.text  # or each of the study's jobs would repeat the notes
    shape = {"image_size": 32, "side": 4, "width": 32, "depth": 2}
    shape |= {"mean": [0.5] * 3, "std": [0.5] * 3}
    assert json.loads((entry / "shape.json").read_text()) == shape


def test_a_timm_name_gives_the_architecture(hub, tmp_path):
    plain, quick = (f"vit_base_patch32_clip{kind}_224" for kind in ("", "_quickgelu"))
    arguments = TINY | {"img_size": 32, "num_classes": 3}
    models = {name: random_vit(name, **arguments) for name in (plain, quick)}
    config = {"architecture": plain, "model_args": arguments, "pretrained_cfg": COLOURS}
    save(hub(f"timm/{plain}.openai"), models[plain], config)
    assert not models[plain](IMAGES).allclose(models[quick](IMAGES))
    for name, theirs in models.items():
        (entry := tmp_path / name).mkdir()
        backbone.run(entry, f"{name}.openai", None, {}, 32, False, None)
        for source in (f"{name}.openai", entry):
            assert mtb.load_backbone(source)(IMAGES).equal(theirs(IMAGES))
    with pytest.raises(UserError, match="no weights"):
        mtb.load_backbone(f"{plain}.no_such_tag")


@pytest.mark.parametrize(
    "name",
    ["best.pth", "runs/best.pt", "data/vit", "./a/vit", "/a/vit", "~/no_vit", "a/b/c", "vit"],
)
def test_a_missing_path_is_not_asked_for_from_the_hub(hub, tmp_path, name):
    (tmp_path / "data").mkdir()
    with pytest.raises(UserError, match="does not exist"):
        mtb.load_backbone(name)
    assert not hub.asked


def prefixed(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


OTHER = {name: tensor + 1 for name, tensor in tiny_vit().state_dict().items()}
TRAINING = {"args": argparse.Namespace(lr=1), "optimizer": {"state": {0: {"m": IMAGES}}}}
RECORDS = {
    "auc": np.float64(0.9),
    "confusion": np.eye(2),
    "seed": np.random.RandomState(0).get_state(),
}
RECORDS |= {"out": Path("runs"), "at": datetime(2020, 1, 1), "losses": defaultdict(list, val=[1])}


@pytest.mark.parametrize(
    ("wrap", "note"),
    [
        (lambda w: w, ""),
        (lambda w: {"state_dict": prefixed("_orig_mod.module.", w)} | TRAINING, ""),
        (lambda w: {"net": prefixed("model.", w), "epoch": 3}, ""),
        (lambda w: {"model": w} | RECORDS, ""),
        (lambda w: prefixed("module.", w) | {"n_averaged": torch.tensor(3)}, "out: n_averaged."),
        (lambda w: {"model": OTHER, "ema": w}, "'ema' is used"),
        (lambda w: {"model": OTHER, "model_ema": w}, "'model_ema' is used"),
        (lambda w: {"student": OTHER, "teacher": prefixed("backbone.", w)}, "'teacher' is used"),
        (lambda w: prefixed("student.", OTHER) | prefixed("teacher.", w), "left out: student."),
        (lambda w: prefixed("vit.", w) | {"fc.bias": torch.ones(2)}, "left out: fc."),
        (lambda w: w | {"mask_token": IMAGES, "decoder_pred.bias": IMAGES}, "out: decoder_pred."),
        (lambda w: {n.replace("blocks.", "blocks.0."): t for n, t in w.items()}, ""),
    ],
)
def test_what_training_saves_is_unwrapped(wrap, note, caplog):
    theirs = tiny_vit()
    assert load_file_of(wrap(theirs.state_dict()), **COLOURS)(IMAGES).equal(theirs(IMAGES))
    assert note in caplog.text
    assert bool(note) == bool(caplog.text)


def test_a_bare_file_says_where_its_normalisation_comes_from(caplog):
    model = load_file_of(tiny_vit().state_dict(), architecture="deit_tiny_patch16_224")
    assert model.pretrained_cfg["mean"] == (0.485, 0.456, 0.406)
    assert "timm's values for deit_tiny_patch16_224" in caplog.text
    assert "give mean and std" in caplog.text
    given = load_file_of(tiny_vit().state_dict(), pretrained_cfg_overlay={"mean": 0, "std": 1})
    assert given.pretrained_cfg["std"] == (1, 1, 1)


def test_what_a_config_leaves_open_is_noted(tmp_path, caplog):
    arguments = {"embed_dim": 48, "depth": 2, "patch_size": 8, "img_size": 32}
    config = {"architecture": VIT, "global_pool": "avg", "model_args": arguments}
    save(tmp_path, theirs := tiny_vit(embed_dim=48, num_heads=3), config)
    ours = mtb.load_backbone(tmp_path)
    assert ours(IMAGES).equal(theirs(IMAGES))
    assert ours.pretrained_cfg["mean"] == (0.485, 0.456, 0.406)
    for note in ("timm's defaults are used", "without num_heads", "ignores the 'avg'"):
        assert note in caplog.text


def test_a_head_of_several_layers_is_left_out_only_on_request(caplog):
    theirs = tiny_vit()
    theirs.head = nn.Sequential(nn.Linear(32, 8), nn.ReLU(), nn.Linear(8, 3))
    with pytest.raises(UserError, match=r"no place for head\.0"):
        load_file_of(theirs.state_dict())
    ours = load_file_of(theirs.state_dict(), num_classes=0)
    assert theirs.head(ours(IMAGES)).equal(theirs(IMAGES))
    assert "keep_head" in caplog.text


def test_a_head_may_have_no_bias():
    theirs = tiny_vit()
    theirs.head = nn.Linear(32, 3, bias=False)
    torch.testing.assert_close(load_file_of(theirs.state_dict())(IMAGES), theirs(IMAGES))


def test_timm_adapts_only_what_it_is_asked_to(tmp_path, caplog):
    config = {"architecture": VIT, "model_args": TINY | {"img_size": (16, 32)}, "num_classes": 3}
    save(
        tmp_path,
        tiny_vit(img_size=(16, 32)),
        config | {"pretrained_cfg": COLOURS | {"classifier": "head"}},
    )
    changes = {"patch_size": 4, "img_size": 32, "num_classes": 0}
    theirs = timm.create_model(f"local-dir:{tmp_path}", pretrained=True, **changes)
    ours = mtb.load_backbone(tmp_path, **changes)
    assert ours.forward_features(IMAGES).equal(theirs.forward_features(IMAGES))
    assert ours(IMAGES).shape == (2, 32)
    assert "[32, 3, 8, 8], is resampled" in caplog.text


@pytest.mark.parametrize(
    "architecture", ["deit_tiny_distilled_patch16_224", "vit_base_patch16_xp_224"]
)
def test_other_kinds_of_vit_load_from_half_precision(architecture):
    theirs = tiny_vit(architecture=architecture).half()
    ours = load_file_of(theirs.state_dict(), architecture=architecture)
    assert ours(IMAGES).equal(theirs.float()(IMAGES))


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ({}, {"architecture": None}, "needs an architecture"),
        ({}, {"architecture": "vit_no_such"}, "not a timm VisionTransformer"),
        ({}, {"patch_size": None}, "differ for .*patch_embed.proj.weight"),
        ({}, {"embed_dim": 64}, "differ for cls_token"),
        ({}, {"num_classes": 5}, "head would be random"),
        ({"num_classes": 0}, {"num_classes": 5}, "head would be random"),
        ({"global_pool": "avg"}, {}, "no place for fc_norm"),
        ({"img_size": (16, 40)}, {}, "differ for pos_embed"),
        ({}, {"mlp_layer": "os.system"}, "no layer of timm"),
        ({}, {"act_layer": "functional"}, "no layer of timm"),
        ({}, {"init_value": 1}, "cannot build .*init_value"),
        ({}, {"pretrained_strict": False}, "Leave out pretrained_strict"),
        ({}, {"mean": 0.5}, "both mean and std"),
        ({}, {"mean": [124, 116, 104], "std": 58}, "pixels from 0 to 1"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(trained, given, message):
    with pytest.raises(UserError, match=message):
        load_file_of(tiny_vit(**trained).state_dict(), **given)


@pytest.mark.parametrize("name", ["blocks.0.attn.qkv.lora_A.default.weight", "lora.down.weight"])
def test_adapters_are_refused_within_the_vit_and_beside_it(name):
    weights = prefixed("vit.", OTHER) | {name.replace("blocks", "vit.blocks"): torch.ones(2, 32)}
    with pytest.raises(UserError, match="Merge them"):
        load_file_of(weights)


@pytest.mark.parametrize("revision", [None, "main"])
def test_a_models_card_has_the_commit_that_was_fetched(hub, tmp_path, revision):
    config = {"architecture": VIT, "model_args": TINY | {"img_size": 32}}
    save(hub("some/vit"), tiny_vit(), config)
    (entry := tmp_path / "entry").mkdir()
    backbone.run(entry, "some/vit", revision, {}, 32, False, None)
    card = StudySettings(validate_params(default_params())).method("lats").card
    write_card(tmp_path, card, {"origin": "own", "classes": ["a", "b"], "grey_scale": None}, entry)
    assert read_card(tmp_path).backbone.revision == "a" * 40


def test_a_refusing_proxy_is_named(tmp_path):
    script = "from medtokenbudget.backbone.finding import find_checkpoint as find\n"
    script += "from medtokenbudget.messages import plain_errors\n"
    script += "plain_errors()(find)('some/vit')"
    with Mirror({}) as proxy:  # which knows no CONNECT
        hub = {"HF_ENDPOINT": proxy.url.replace("http", "https"), "HF_HOME": str(tmp_path)}
        proxies = {"https_proxy": proxy.url, "no_proxy": "", "NO_PROXY": "", "HF_HUB_OFFLINE": "0"}
        outcome = Project(tmp_path).run(f'python -c "{script}"', fails=True, **hub, **proxies)
    assert "fetching it from the hub failed: 501" in outcome.output


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


def test_pickled_code_is_never_run(tmp_path):
    for saved in (tiny_vit(), {"model": OTHER, "extra": MakesAFolder()}):
        with pytest.raises(UserError, match=r"needs \S+ to be read, and code .* is never run"):
            load_file_of(saved)
    assert not (tmp_path / "made").exists()


def test_unclear_or_damaged_files_are_named(tmp_path):
    with pytest.raises(UserError, match="several models: 'a', 'b'"):
        load_file_of({"a": OTHER, "b": OTHER})
    (tmp_path / "last.pth").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UserError, match=r"last\.pth is damaged"):
        mtb.load_backbone("last.pth", architecture=VIT)
    with pytest.raises(UserError, match=r"several files of weights: best\.pth, last\.pth"):
        mtb.load_backbone(tmp_path, architecture=VIT)
    torch.save(OTHER, "new.pth", pickle_protocol=4)
    with pytest.raises(UserError, match="no pickle_protocol"), pytest.warns(match="protocol 4"):
        mtb.load_backbone("new.pth", architecture=VIT)
