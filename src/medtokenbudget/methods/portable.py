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


def add_at(values: Tensor, positions: Tensor, added: Tensor) -> Tensor:
    """`values` [B, n] plus `added` [B, m] at `positions` [B, m], which may repeat."""
    if _tracing_to_onnx():
        return values + _sums_at(positions, added[..., None], int(values.shape[1]))[..., 0]
    return values.scatter_add(1, positions, added)


def add_rows_(values: Tensor, rows: Tensor, added: Tensor, length: int) -> Tensor:
    """Adds `added` [B * m, D] to `values` [B * length, D] at `rows` [B * m], which may repeat."""
    if _tracing_to_onnx():
        batch, width = values.shape[0] // length, int(values.shape[1])
        sums = _sums_at(rows.view(batch, -1) % length, added.view(batch, -1, width), length)
        return values + sums.view(-1, width)
    if exporting():  # an exported `index_add` can lose what goes to a repeated row
        return values.scatter_add(0, rows[:, None].expand_as(added), added)
    return values.index_add_(0, rows, added)


def _sums_at(positions: Tensor, added: Tensor, length: int) -> Tensor:
    """[B, m] and [B, m, D] to [B, length, D]. Before opset 16, a scatter would lose repeats."""
    places = torch.arange(length, device=positions.device)
    return (places[:, None] == positions[:, None]).to(added.dtype) @ added


def row_products(row: Tensor, rows: Tensor) -> Tensor:
    """Of `row` [..., 1, D] with each of `rows` [..., n, D]: [..., 1, n]."""
    if exporting():  # a matrix product would fix the batch at an example's single image
        return (row * rows).sum(-1).unsqueeze(-2)
    return row @ rows.mT


def without_autocast(device: torch.device) -> AbstractContextManager[Any]:
    """Also on the meta device, which has no autocast."""
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)


def exportable_resizing() -> AbstractContextManager[Any]:
    """For antialiased resizing, which the tracing exporter does not know."""
    return _ResizingToOnnx() if _tracing_to_onnx() else nullcontext()


class _ResizingToOnnx(TorchFunctionMode):
    """Reaches into timm's resampling of positions too."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.interpolate:
            sides = [int(side) for side in (*args[0].shape[2:], *kwargs["size"])]
            return _Resize.apply(args[0], sides, kwargs["mode"])
        return func(*args, **kwargs or {})


class _Resize(torch.autograd.Function):
    """`sides` are the height and width before, and then after."""

    @staticmethod
    def forward(context: Any, values: Tensor, sides: list[int], mode: str) -> Tensor:
        return F.interpolate(values, sides[2:], mode=mode, antialias=True)

    @staticmethod
    def symbolic(graph: Any, values: Any, sides: list[int], mode: str) -> Any:
        """As a matrix on either side, since ONNX's resizing has no antialias before opset 18."""
        rows, columns = (
            F.interpolate(torch.eye(old)[None, None], (new, old), mode=mode, antialias=True)[0, 0]
            for old, new in zip(sides[:2], sides[2:], strict=True)
        )
        left, right = (graph.op("Constant", value_t=m.contiguous()) for m in (rows, columns.T))
        return graph.op("MatMul", graph.op("MatMul", left, values), right)
