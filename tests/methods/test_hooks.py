"""Hooks and gradient checkpointing on an accelerated model."""

import pytest
import torch
from methods.vits import METHODS, accelerated, images_for, vit
from timm.layers import PatchDropout
from torch import nn
from torch.nn.modules.module import register_module_forward_hook
from torch.testing import assert_close

import medtokenbudget as mtb
from medtokenbudget.errors import UserError

KINDS = ["forward_pre", "forward", "full_backward_pre", "full_backward"]
INLINED = ["", "blocks", "blocks.0", "blocks.3", "blocks.3.attn"]  # whose forward is not called


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fused", [True, False])
def test_every_hook_fires_as_on_the_plain_model(method, fused):
    model, fast, images = accelerated(method)
    calls = []
    for block in model.blocks:
        block.attn.fused_attn = fused
    for module in model.modules():
        for kind in KINDS:
            register = getattr(module, f"register_{kind}_hook")
            register(lambda module, *_, kind=kind: calls.append((kind, module)))
    model(images.requires_grad_()).sum().backward()
    plain, calls[:] = calls[:], []
    fast(images).sum().backward()
    assert calls == plain


@pytest.mark.parametrize("name", INLINED)
@pytest.mark.parametrize(
    "register",
    [
        lambda m: m.register_forward_pre_hook(lambda _, args: args[0].flip(1)),
        lambda m: m.register_forward_pre_hook(lambda _, a, k: ((a[0].sin(),), k), with_kwargs=True),
        lambda m: m.register_forward_hook(lambda _, args, output: output.flip(1)),
        lambda m: m.register_forward_hook(lambda _, a, k, out: out + len(k), with_kwargs=True),
        lambda m: m.register_full_backward_pre_hook(lambda _, grads: (2 * grads[0],)),
        lambda m: m.register_full_backward_hook(lambda _, grads, __: (2 * grads[0],)),
    ],
)
def test_what_a_hook_returns_counts(name, register):
    model = vit()
    register(model.get_submodule(name))
    fast, images = mtb.accelerate(model, "tome", keep=1), images_for(model).requires_grad_()
    outputs = fast(images), model(images)
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(output.sum(), images) for output in outputs))


@pytest.mark.filterwarnings("ignore:Using a non-full backward hook")
def test_grad_cam_sees_patch_tokens_and_trace_puts_them_on_the_grid():
    _, fast, images = accelerated()
    seen = {}
    fast.blocks[2].register_forward_hook(lambda _, __, output: seen.update(tokens=output))
    fast.blocks[2].register_backward_hook(lambda _, __, grads: seen.update(gradient=grads[0]))
    score = fast(images)[:, 0].sum()
    assert_close(seen["tokens"].shape, (3, 23, 16))
    (expected,) = torch.autograd.grad(score, seen["tokens"], retain_graph=True)
    score.backward()
    assert_close(seen["gradient"], expected)
    on_grid = seen["tokens"][:, 1:, 0].gather(1, fast.trace(images, depth=3))
    assert_close(on_grid, fast.get_intermediate_layers(images, [2])[0][..., 0])


def test_unfused_attention_maps_are_square_and_weigh_tokens_by_size():
    _, fast, images = accelerated()
    expected, maps = fast(images), []
    for block in fast.blocks:
        block.attn.fused_attn = False
        block.attn.attn_drop.register_forward_hook(lambda *call: maps.append(call[2]))
    assert_close(fast(images), expected)
    assert [tuple(each.shape[2:]) for each in maps] == [(n, n) for n in (37, 32, 27, 23)]


def test_global_hooks_and_those_of_state_dicts_fire():
    model, fast, images = accelerated()
    calls = []
    with register_module_forward_hook(lambda module, *_: calls.append(module)):
        model(images)
        plain, calls[:] = calls[:], []
        fast(images)
    assert calls == [*plain[:-1], fast]
    model.register_state_dict_post_hook(lambda _, state, *__: state.clear())
    assert not fast.state_dict()


def test_a_hook_that_adds_tokens_is_refused_and_those_that_always_fire_do():
    _, fast, images = accelerated()
    calls = []
    fast.blocks[1].register_forward_pre_hook(lambda _, args: args[0].repeat(1, 2, 1))
    for always in (False, True):
        fast.blocks.register_forward_hook(lambda *_, a=always: calls.append(a), always_call=always)
    with pytest.raises(UserError, match="adds or removes tokens"):
        fast(images)
    assert calls == [True]


@pytest.mark.parametrize("name", INLINED)
def test_a_replaced_forward_is_refused_by_name(name):
    model, fast, images = accelerated()
    model.get_submodule(name).forward = lambda x, **_: x
    with pytest.raises(UserError, match=f"forward of {name or 'the model'} would"):
        fast(images)


def test_a_layer_that_is_swapped_in_later_is_refused_by_name():
    _, fast, images = accelerated()
    fast.blocks[1].attn = nn.Identity()
    with pytest.raises(UserError, match="Attention, not Identity"):
        fast(images)
    fast.patch_drop = PatchDropout()
    with pytest.raises(UserError, match="not PatchDropout"):
        fast(images)


@pytest.mark.parametrize("method", METHODS)
def test_checkpointing_keeps_less_and_gives_the_same_gradients(method):
    model, fast, images = accelerated(method, drop_path_rate=0.3, global_pool="avg")

    def step():
        sizes = []
        torch.manual_seed(0)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda saved: sizes.append(saved.nbytes) or saved, lambda saved: saved
        ):
            loss = fast.train()(images).square().sum()
        return sum(sizes), torch.autograd.grad(loss, [*model.parameters()])

    kept, gradients = step()
    fast.set_grad_checkpointing()
    less, same = step()
    assert less < kept / 4
    assert_close(same, gradients)
    model.set_grad_checkpointing(False)
    assert step()[0] == kept
