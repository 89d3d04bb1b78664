"""A batch of features, and the memory-mapped shards that hold a study's."""

import math
from collections.abc import Iterable, Sequence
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

    @property
    def side(self) -> int:
        return math.isqrt(self.tokens.shape[1])


def write_shard(folder: Path, batches: Iterable[Features], images: int) -> None:
    """Save `images` images' features as one .npy file per field."""
    arrays: dict[str, NDArray[np.floating]] = {}
    start = 0
    for batch in batches:
        for name, dtype in _STORED_AS.items():
            values = getattr(batch, name).to(getattr(torch, dtype.__name__)).cpu()
            if not values.isfinite().all():
                raise UserError(f"The backbone's {name} are not finite in {dtype.__name__}.")
            if name not in arrays:
                arrays[name] = np.empty((images, *values.shape[1:]), dtype)
            arrays[name][start : start + len(values)] = values.numpy()
        start += len(batch.tokens)
    for name, array in arrays.items():
        with (folder / f"{name}.npy").open("wb") as file:
            # np.save would hide why a write failed, a full disk included.
            header = np.lib.format.header_data_from_array_1_0(array)
            np.lib.format.write_array_header_1_0(file, header)
            file.write(array.data)


class FeatureStore:
    """The shards of every view of every image, read by row."""

    def __init__(
        self,
        shards: Sequence[Sequence[Path]],
        device: str = "cpu",
        masks: tuple[NDArray[np.bool_], NDArray[np.bool_]] | None = None,
    ) -> None:
        """`shards` is by view; `masks` is lesion patches [views, rows, N] and usable [rows]."""
        self.device, self.views, self._masks = device, len(shards), masks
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
        dtype = torch.float32 if self.device == "cpu" else torch.float16
        tokens = torch.empty(len(rows), self.patches, self.width, dtype=dtype)
        for target, row, view in zip(tokens, rows.tolist(), views.tolist(), strict=True):
            shard, offset = divmod(row, self.shard_size)
            target.copy_(self._tokens[view][shard][offset])
        fields = {name: values[views, rows] for name, values in self._small.items()}
        fields["tokens"] = tokens
        fields = {name: values.to(self.device).float() for name, values in fields.items()}
        if self._masks is not None:
            lesion, usable = map(torch.from_numpy, self._masks)
            fields["has_mask"] = usable[rows].to(self.device)
            fields["lesion"] = (lesion[views, rows] & usable[rows, None]).to(self.device).float()
        return Features(**fields)


def _mapped(shard: Path, name: str) -> Tensor:
    return torch.from_numpy(np.load(shard / f"{name}.npy", mmap_mode="c"))
