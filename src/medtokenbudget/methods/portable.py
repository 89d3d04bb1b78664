"""Operations that need another form in an exported graph, or on some devices."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


def exporting() -> bool:
    """Whether the graph that is being recorded may end in ONNX."""
    return torch.compiler.is_exporting() or _tracing_to_onnx()


def _tracing_to_onnx() -> bool:
    """With `dynamo=False`, as timm's `onnx_export` does by default."""
    return torch.jit.is_tracing() and torch.onnx.is_in_onnx_export()


def descending_order(scores: Tensor) -> Tensor:
    """Along the last axis. Of equal scores, the earlier comes first."""
    if exporting():  # the exporters reject `stable`, though ONNX's TopK always is
        return scores.sort(dim=-1, descending=True).indices
    return scores.argsort(dim=-1, descending=True, stable=True)


def all_rows(values: Tensor) -> Tensor:
    """[B, n, D] to [B * n, D]."""
    if exporting():  # asking whether a view will do would fix the batch at an example's one image
        values = values.clone(memory_format=torch.contiguous_format)
    return values.flatten(0, 1)


def add_rows_(values: Tensor, rows: Tensor, added: Tensor) -> Tensor:
    """Adds `added` [m, D] to `values` [n, D] at `rows` [m], which may repeat."""
    if exporting():  # an exported `index_add` can lose what goes to a repeated row
        return values.scatter_add(0, rows[:, None].expand_as(added), added)
    return values.index_add_(0, rows, added)


def row_products(row: Tensor, rows: Tensor) -> Tensor:
    """Of `row` [..., 1, D] with each of `rows` [..., n, D]: [..., 1, n]."""
    if exporting():  # a matrix product would fix the batch at an example's single image
        return (row * rows).sum(-1).unsqueeze(-2)
    return row @ rows.mT


def without_autocast(device: torch.device) -> AbstractContextManager[Any]:
    """Also on the meta device, which has no autocast."""
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)


def exportable_resizing() -> AbstractContextManager[Any]:
    """For antialiased resizing, which ONNX has and the tracing exporter does not know."""
    return _ResizingToOnnx() if _tracing_to_onnx() else nullcontext()


class _ResizingToOnnx(TorchFunctionMode):
    """Reaches into timm's resampling of positions too."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.interpolate:
            return _Resize.apply(args[0], [int(side) for side in kwargs["size"]], kwargs["mode"])
        return func(*args, **kwargs or {})


class _Resize(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, size: list[int], mode: str) -> Tensor:
        return F.interpolate(values, size, mode=mode, antialias=True)

    @staticmethod
    def symbolic(graph: Any, values: Any, size: list[int], mode: str) -> Any:
        unused = graph.op("Constant", value_t=torch.empty(0))
        sizes = graph.op("Constant", value_t=torch.tensor(size))
        kernel = {"mode_s": mode.removeprefix("bi"), "cubic_coeff_a_f": -0.5}  # as torch's
        options = {"axes_i": [2, 3], "antialias_i": 1, "exclude_outside_i": 1, **kernel}
        return graph.op("Resize", values, unused, unused, sizes, **options)
