"""A sequence on its way through a ViT. B images, n tokens, N patches, D channels, H heads.

Counts of tokens are plain integers, and the batch's size never is: a recorded graph then has a
fixed number of tokens and a free batch.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.errors import UserError
from medtokenbudget.methods.portable import (
    all_rows,
    descending_order,
    row_products,
    without_autocast,
)


@dataclass(frozen=True)
class Tokens:
    features: Tensor  # [B, n, D]
    prefix: int  # class, distillation and register tokens, which come first
    centres: Tensor  # [B, n, 2], in units of the image's longer side
    sizes: Tensor | None = None  # [B, n]: patches per token; None while all are 1
    owners: Tensor | None = None  # [B, N] if traced: the position of each patch's token, or -1

    @classmethod
    def from_grid(cls, features: Tensor, grid: tuple[int, int]) -> "Tokens":
        batch, length, grid = (
            features.shape[0],
            int(features.shape[1]),
            (int(grid[0]), int(grid[1])),
        )
        if torch.jit.is_tracing():  # so that the trace fails on images of another size
            features = features.expand(-1, length, -1)
        prefix = length - grid[0] * grid[1]
        owners = torch.arange(prefix, length, device=features.device).expand(batch, -1)
        axes = (torch.arange(side, device=features.device) + 0.5 for side in grid)
        places = torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1).flatten(0, 1)
        centres = F.pad(places / max(grid), (0, 0, prefix, 0))
        return cls(features, prefix, centres.expand(batch, -1, -1), owners=owners)

    @property
    def patch_count(self) -> int:
        return int(self.features.shape[1]) - self.prefix

    @property
    def weights(self) -> Tensor:
        """`sizes`, even while all are 1."""
        return torch.ones_like(self.centres[..., 0]) if self.sizes is None else self.sizes

    def places(self) -> tuple[Tensor, Tensor]:
        """Both [B, N]: the position of each patch's token, or 0, and whether it has one."""
        if self.owners is None:
            raise UserError("The method's tokens lost their owners. Cut with `best` or `select`.")
        return self.owners.clamp_min(0), self.owners >= 0

    def best(self, scores: Tensor, count: int) -> "Tokens":
        """The prefix, and the `count` patch tokens with the highest `scores` [B, n - prefix]."""
        return self.select(self.best_positions(scores, count))

    def best_positions(self, scores: Tensor, count: int) -> Tensor:
        """[B, prefix + count], ascending. Of equal scores, the earlier wins."""
        if scores.shape != (shape := (self.features.shape[0], self.patch_count)):
            raise UserError(f"Scores must be [images, patch tokens], {shape}, not {scores.shape}.")
        priority = F.pad(scores.detach(), (self.prefix, 0), value=torch.inf)
        return descending_order(priority)[:, : self.prefix + count].sort().values

    def select(self, positions: Tensor) -> "Tokens":
        """Those at `positions` [B, m], which begin with the prefix."""
        length = self.features.shape[1]
        features, centres = take_rows(self.features, positions), take_rows(self.centres, positions)
        sizes = None if self.sizes is None else self.sizes.gather(1, positions)
        owners = None if self.owners is None else follow(self.owners, inverse(positions, length))
        return Tokens(features, self.prefix, centres, sizes, owners)


@dataclass(frozen=True)
class Attended:
    """What one block's attention saw."""

    queries: Tensor  # [B, H, n, D / H]; only the class token's is read
    keys: Tensor  # [B, H, n, D / H]
    bias: Tensor | None  # [B, 1, 1, n]

    def class_attention(self) -> Tensor:
        """The class token's row, averaged over heads: [B, n] in fp32."""
        with without_autocast(self.keys.device):
            logits = row_products(self.queries[:, :, :1].float(), self.keys.float())
        logits = logits * int(self.keys.shape[-1]) ** -0.5
        return (logits if self.bias is None else logits + self.bias).softmax(-1).mean(1)[:, 0]


def flat_positions(positions: Tensor, length: int) -> Tensor:
    """[B, m] positions within each image's `length` tokens, as [B * m] rows of the whole batch."""
    images = torch.arange(positions.shape[0], device=positions.device)
    return positions.add(images[:, None], alpha=int(length)).flatten()


def take_rows(values: Tensor, positions: Tensor) -> Tensor:
    """`values` [B, n, D] at `positions` [B, m]: [B, m, D]. Whole rows copy faster than a gather."""
    rows = all_rows(values).index_select(0, flat_positions(positions, values.shape[1]))
    return rows.view(-1, positions.shape[1], values.shape[2])


def inverse(positions: Tensor, length: int) -> Tensor:
    """Where each of `length` tokens stands in `positions` [B, m], or -1: [B, length]."""
    order = torch.arange(positions.shape[1], device=positions.device).expand_as(positions)
    return positions.new_full((positions.shape[0], length), -1).scatter(1, positions, order)


def follow(owners: Tensor, moves: Tensor) -> Tensor:
    """`owners` [B, N] once each token has gone to its position in `moves` [B, n], or to -1."""
    return moves.gather(1, owners.clamp_min(0)).where(owners >= 0, -1)
