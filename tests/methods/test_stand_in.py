"""An accelerated model has the plain one's names, settings and state."""

import copy
import io

import pytest
import timm
import torch
from methods.vits import METHODS, Scored, accelerated, images_for, vit
from safetensors.torch import load_model, save_model
from timm.optim import create_optimizer_v2
from timm.utils import ModelEmaV3
from torch import nn
from torch.testing import assert_close

import medtokenbudget as mtb


def zeroed(module):
    for parameter in module.parameters():
        parameter.data.zero_()
    return module


def test_the_preprocessing_is_the_models():
    model = timm.create_model("vit_base_patch32_clip_384", depth=1, embed_dim=12)
    fast = mtb.accelerate(model, "tome", keep=0.5)
    assert timm.data.resolve_model_data_config(fast) == timm.data.resolve_model_data_config(model)
    assert fast.default_cfg["input_size"] == (3, 384, 384)


def test_names_are_the_models_and_accelerating_adds_nothing_to_it():
    model = vit()
    before = {*vars(model)}, [*model.state_dict()]
    fast, _ = mtb.accelerate(model, "tome", keep=0.5), mtb.accelerate(model, Scored, keep=0.5)
    assert ({*vars(model)}, [*model.state_dict()]) == before
    assert [*fast.state_dict()] == before[1]
    assert [*fast.named_modules()][1:] == [*model.named_modules()][1:]
    assert fast.get_submodule("blocks.1.attn") is model.blocks[1].attn
    assert fast.get_parameter("cls_token") is model.cls_token
    assert fast.model is model
    assert not hasattr(fast, "module")


def test_layer_decay_makes_the_same_groups():
    def groups(model):
        optimiser = create_optimizer_v2(model, "adamw", 0.1, weight_decay=0.1, layer_decay=0.5)
        return [g | {"params": [*map(id, g["params"])]} for g in optimiser.param_groups]

    model, fast, _ = accelerated()
    assert groups(fast) == groups(model)
    assert len(groups(fast)) > 8


@pytest.mark.parametrize("method", ["tome", "downscale", Scored])
@pytest.mark.parametrize("changed", [0, 1], ids=["on the model", "on the accelerated one"])
def test_a_change_to_either_is_a_change_to_both(method, changed):
    *both, images = accelerated(method)
    (model, fast), one = both, both[changed]
    one.reset_classifier(7, "avg")
    assert (fast(images).shape, fast.num_classes, fast.global_pool) == ((3, 7), 7, "avg")
    one.head, one.num_classes = nn.Linear(fast.num_features, 2), 2
    assert fast.get_classifier() is model.head is dict(fast.named_children())["head"]
    assert (fast(images).shape, model.num_classes) == ((3, 2), 2)
    one.set_input_size(img_size=(32, 32))
    assert fast.trace(images_for(model)).shape == (3, 64)
    assert fast.state_dict()["pos_embed"].shape == (1, 65, 16)
    for mode in (True, False):
        one.train(mode)
        fast(images_for(model))
        assert {part.training for part in (model, fast.method, *fast.modules())} == {mode}


@pytest.mark.parametrize("method", ["tome", Scored])
@pytest.mark.parametrize("nested", [False, True])
def test_state_dicts_load_both_ways_and_with_the_released_prefix(method, nested):
    def within(module):
        return nn.ModuleDict({"model": module}) if nested else module

    model, fast, images = accelerated(method)
    released = nn.ModuleDict({"model": model, "method": fast.method})
    for saved in (fast, released, *[model] * (method == "tome")):
        for assign in (False, True):
            other = zeroed(accelerated(method)[1])
            within(other).load_state_dict(within(saved).state_dict(), assign=assign)
            assert other(images).equal(fast(images))
    plain = zeroed(vit())
    within(plain).load_state_dict(within(fast).state_dict(), strict=method == "tome")
    assert plain(images).equal(model(images))


def test_safetensors(tmp_path):
    _, fast, images = accelerated(Scored)
    save_model(fast, tmp_path / "fast")
    load_model(other := zeroed(accelerated(Scored)[1]), tmp_path / "fast")
    assert other(images).equal(fast(images))


def pickled(module):
    torch.save(module, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
def test_a_copy_is_whole_and_apart(method, duplicate):
    _, fast, images = accelerated(method)
    other = duplicate(fast)
    assert other(images).equal(fast(images))
    other.model.reset_classifier(2)
    assert other.half()(images.half()).shape == (3, 2)
    assert other.state_dict()["head.bias"].shape == (2,)
    assert fast(images).shape == (3, 5)


def test_a_moving_average():
    _, fast, images = accelerated()
    average, expected = ModelEmaV3(fast, decay=0.5), copy.deepcopy(fast)
    expected.load_state_dict({name: value / 2 for name, value in fast.state_dict().items()})
    average.update(zeroed(fast))
    assert_close(average(images), expected(images))


def test_a_replica_runs_the_weights_that_data_parallel_gives_it():
    model, fast, images = accelerated()
    other, replica = vit(init_values=0.5), fast._replicate_for_data_parallel()
    for name, part in [*other.named_children(), *other.named_parameters(recurse=False)]:
        setattr(replica, name, part if isinstance(part, nn.Module) else part.data)
    replica.reg_token = None
    assert replica(images).equal(mtb.accelerate(other, "tome", keep=0.5)(images))
    assert model(images).equal(vit()(images))


def test_a_functional_call():
    _, fast, images = accelerated(Scored)
    halved = {name: value / 2 for name, value in fast.state_dict().items()}
    output = torch.func.functional_call(fast, halved, images)
    fast.load_state_dict(halved)
    assert_close(output, fast(images))


def test_low_rank_adapters_are_used_and_trained():
    class Adapted(nn.Module):
        def __init__(self, base):
            super().__init__()
            self.base, self.down, self.up = base, nn.Linear(16, 2, False), nn.Linear(2, 48, False)

        def forward(self, x):
            return self.base(x) + self.up(self.down(x))

    _, fast, images = accelerated()
    folded = copy.deepcopy(fast.requires_grad_(False))
    fast.set_submodule("blocks.1.attn.qkv", adapter := Adapted(fast.blocks[1].attn.qkv))
    folded.blocks[1].attn.qkv.weight += adapter.up.weight.data @ adapter.down.weight.data
    assert_close(fast(images), folded(images))
    fast(images).sum().backward()
    assert adapter.down.weight.grad.any()


@pytest.mark.filterwarnings("ignore")  # of its deprecation
@pytest.mark.parametrize("method", ["tome", Scored])
def test_dynamic_quantisation(method):
    def quantised(module):
        return torch.ao.quantization.quantize_dynamic(module, {"blocks", "head"})

    model, fast, images = accelerated(method)
    small, expected = quantised(fast), mtb.accelerate(quantised(model), method, keep=0.5)
    expected.method = fast.method
    assert small(images).equal(expected(images))
    assert not small(images).equal(fast(images))
    assert "method" not in dict(small.model.named_children())


def test_the_images_go_by_timms_name():
    _, fast, images = accelerated()
    assert fast(x=images).equal(fast(images))


@pytest.mark.parametrize("method", ["tome", "evit"])
@pytest.mark.parametrize("name", ["pool", "forward_head"])
def test_a_replaced_pool_gets_the_patch_tokens(method, name):
    _, fast, images = accelerated(method)
    setattr(fast, name, lambda tokens: tokens[:, 1:].mean(1))
    assert_close(fast(images), fast.forward_head(fast.forward_features(images)))


def test_a_replaced_forward_features_is_called():
    _, fast, images = accelerated(num_classes=0)
    expected, original = 2 * fast(images), fast.forward_features
    fast.forward_features = lambda x: 2 * original(x)
    assert_close(fast(images), expected)
