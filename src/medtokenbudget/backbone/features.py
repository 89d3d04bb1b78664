"""A batch of features, and the memory-mapped shards that hold a study's."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from medtokenbudget.errors import UserError

# Signals stay in fp32: they are small, and half precision would tie their rankings.
_STORED_AS = {
    "tokens": np.float16,
    "class_token": np.float16,
    "entropy": np.float32,
    "norm": np.float32,
    "contrast": np.float32,
    "teacher": np.float32,
    "received": np.float32,
}


@dataclass(frozen=True)
class Features:
    """B images, each a square grid of N patches in raster order, with D channels."""

    tokens: Tensor  # [B, N, D]
    class_token: Tensor  # [B, D]
    entropy: Tensor  # [B, N], as are the other signals
    norm: Tensor
    contrast: Tensor
    teacher: Tensor
    lesion: Tensor | None = None  # [B, N] of 0 and 1, for methods that are given masks
    has_mask: Tensor | None = None  # [B]; `lesion` is all 0 where this is false
    received: Tensor | None = None  # [B, N]: the last block's attention to it, from all tokens
    label: Tensor | None = None  # [B]: the true class, for a ceiling that reads it

    @property
    def side(self) -> int:
        return math.isqrt(self.tokens.shape[1])


def write_shard(folder: Path, batches: Iterable[Features], images: int) -> None:
    """Save `images` images' features as one .npy file per field."""
    with ExitStack() as stack:
        files = {n: stack.enter_context((folder / f"{n}.npy").open("wb")) for n in _STORED_AS}

        def append(arrays: dict[str, NDArray[np.floating]]) -> None:
            for name, array in arrays.items():
                if not files[name].tell():  # np.save would hide why a write failed
                    header = np.lib.format.header_data_from_array_1_0(array)
                    header["shape"] = (images, *array.shape[1:])
                    np.lib.format.write_array_header_1_0(files[name], header)
                files[name].write(array.data)

        # One batch is written while the next is computed.
        writer = stack.enter_context(ThreadPoolExecutor(1))
        writing = writer.submit(append, {})
        for batch in batches:
            arrays = {name: _as_stored(name, getattr(batch, name)) for name in _STORED_AS}
            writing.result()
            writing = writer.submit(append, arrays)
        writing.result()


def _as_stored(name: str, values: Tensor) -> NDArray[np.floating]:
    kind = _STORED_AS[name].__name__
    values = values.to(getattr(torch, kind))
    if not values.isfinite().all():
        raise UserError(f"The backbone's {name} are not finite in {kind}.")
    host = torch.empty(values.shape, dtype=values.dtype, pin_memory=values.is_cuda)
    return host.copy_(values).numpy()


class FeatureStore:
    """The shards of every view of every image, read by row."""

    def __init__(
        self,
        shards: Sequence[Sequence[Path]],
        device: str = "cpu",
        masks: tuple[NDArray[np.bool_], NDArray[np.bool_]] | None = None,
        labels: NDArray[np.int64] | None = None,
    ) -> None:
        """`shards` is by view; `masks` is lesion patches [views, rows, N] and usable [rows]."""
        self.device, self.views, self._masks = device, len(shards), masks
        self._labels = labels
        self._tokens = [[_mapped(shard, "tokens") for shard in view] for view in shards]
        self.shard_size, self.patches, self.width = self._tokens[0][0].shape
        # Each mapping holds a file open, so the small fields are read into memory.
        self._small = {
            name: torch.stack([torch.cat([_mapped(s, name) for s in view]) for view in shards])
            for name in _STORED_AS
            if name != "tokens"
        }

    def read(self, rows: Tensor, views: Tensor | None = None) -> Features:
        """Features in fp32 of `rows` [B], each in its view [B]; by default the plain one."""
        views = torch.zeros_like(rows) if views is None else views
        # A CPU casts while it gathers; a GPU is sent half the bytes and casts them itself.
        on_card = self.device != "cpu"
        dtype = torch.float16 if on_card else torch.float32
        tokens = torch.empty(len(rows), self.patches, self.width, dtype=dtype, pin_memory=on_card)
        for target, row, view in zip(tokens, rows.tolist(), views.tolist(), strict=True):
            shard, offset = divmod(row, self.shard_size)
            target.copy_(self._tokens[view][shard][offset])
        fields = {name: values[views, rows] for name, values in self._small.items()}
        fields["tokens"] = tokens
        if self._masks is not None:
            lesion, usable = map(torch.from_numpy, self._masks)
            fields["has_mask"] = usable[rows]
            fields["lesion"] = lesion[views, rows] & usable[rows, None]
        if self._labels is not None:
            fields["label"] = torch.from_numpy(self._labels)[rows]
        # Without waiting, so that this batch is gathered while a card works on the last.
        sent = {name: values.to(self.device, non_blocking=True) for name, values in fields.items()}
        whole = "has_mask", "label"
        return Features(**{n: v if n in whole else v.float() for n, v in sent.items()})


def _mapped(shard: Path, name: str) -> Tensor:
    return torch.from_numpy(np.load(shard / f"{name}.npy", mmap_mode="c"))
