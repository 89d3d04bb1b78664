"""Tracing, compiling and exporting an accelerated model, and running it on another device."""

import pytest
import torch
from methods.vits import METHODS, Scored, accelerated
from timm.utils.onnx import onnx_export
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torchvision.models.feature_extraction import create_feature_extractor

from medtokenbudget.errors import UserError
from medtokenbudget.methods.observation import observe
from medtokenbudget.serving.onnx_file import open_session

pytestmark = pytest.mark.filterwarnings("ignore")  # of tracing, and of deprecations
UNLIKE = ["spatial_tome", "evit", "downscale", Scored]  # the others run parts of their code


def assert_same_at_any_batch(graph, fast, images):
    for batch in (images[:1], images):
        assert_close(graph(batch), fast(batch), atol=1e-4, rtol=0)


def onnx_model(path):
    session = open_session(path, threads=1)
    name = session.get_inputs()[0].name
    return lambda images: torch.from_numpy(session.run(None, {name: images.numpy()})[0])


@pytest.mark.parametrize("method", METHODS)
def test_a_trace_of_one_image(method):
    _, fast, images = accelerated(method, global_pool="", depth=2)
    assert_same_at_any_batch(torch.jit.trace(fast, images[:1], check_trace=False), fast, images)


def test_a_trace_fails_on_another_size():
    _, fast, images = accelerated(dynamic_img_size=True, depth=2)
    traced = torch.jit.trace(fast, images.repeat(1, 1, 2, 2), check_trace=False)
    with pytest.raises(RuntimeError):
        traced(images.repeat(1, 1, 3, 3))


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_timms_export_to_onnx(method, tmp_path):
    _, fast, images = accelerated(method, global_pool="avg", depth=2)
    onnx_export(fast, str(tmp_path / "fast.onnx"), example_input=images[:1])
    assert_same_at_any_batch(onnx_model(tmp_path / "fast.onnx"), fast, images)


@pytest.mark.parametrize(
    ("method", "pool", "opset"),
    [("tome", "avg", 14), ("spatial_tome", "", 15), ("evit", "", 14), ("downscale", "", 14)],
)
def test_old_opsets_give_what_torch_does(method, pool, opset, tmp_path):
    """Their scatter keeps only one of the values that go to one place."""
    _, fast, images = accelerated(method, global_pool=pool, depth=2)
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    file = tmp_path / "fast.onnx"
    torch.onnx.export(fast, (images[:1],), file, dynamo=False, opset_version=opset, **free)
    assert_same_at_any_batch(onnx_model(file), fast, images)


@pytest.mark.slow
@pytest.mark.parametrize("method", UNLIKE)
def test_export_and_onnx_with_a_free_batch(method, tmp_path):
    model, fast, images = accelerated(method, global_pool="", depth=2)
    free = {"x": {0: torch.export.Dim("batch")}}
    program = torch.export.export(fast, (images[:2],), dynamic_shapes=free)
    assert_same_at_any_batch(program.module(), fast, images)
    assert set(program.state_dict) >= set(model.state_dict())
    torch.onnx.export(fast, (images[:1],), tmp_path / "fast.onnx", dynamic_shapes=free)
    assert_same_at_any_batch(onnx_model(tmp_path / "fast.onnx"), fast, images)


@pytest.mark.slow
@pytest.mark.parametrize("method", UNLIKE)
def test_it_compiles_to_one_graph_with_hooks_and_checkpoints(method):
    _, fast, images = accelerated(method, depth=2)
    fast.set_grad_checkpointing()
    fast.blocks[0].attn.register_forward_hook(lambda *call: 2 * call[2])
    torch.compiler.reset()
    assert_close(torch.compile(fast, fullgraph=True, backend="eager")(images), fast(images))


def test_script_and_fx_are_refused_with_what_to_use():
    _, fast, _ = accelerated()
    with pytest.raises(UserError, match=r"Use torch\.jit\.trace"):
        torch.jit.script(torch.nn.Sequential(fast))
    with pytest.raises(UserError, match=r"Use torch\.export"):
        torch.fx.symbolic_trace(fast)
    with pytest.raises(UserError, match="forward_intermediates"):
        create_feature_extractor(fast, ["blocks.1"])


class OnlyOnMeta(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        assert not isinstance(result, torch.Tensor) or result.is_meta or not result.ndim, operation
        return result


@pytest.mark.parametrize("method", METHODS)
def test_nothing_is_built_on_the_cpu_or_read_back(method):
    """A meta tensor has no values, so whatever would wait for a GPU fails on it."""
    _, fast, images = accelerated(method, global_pool="", depth=2)
    fast, images = fast.to("meta"), images.to("meta")
    with OnlyOnMeta():
        assert observe(fast, images).output.shape == fast(images).shape == (3, 37, 5)
