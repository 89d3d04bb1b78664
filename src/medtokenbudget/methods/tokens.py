"""A sequence on its way through a ViT. B images, n tokens, N patches, D channels, H heads."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.errors import UserError


@dataclass(frozen=True)
class Tokens:
    features: Tensor  # [B, n, D]
    prefix: int  # class, distillation and register tokens, which come first
    centres: Tensor  # [B, n, 2], in units of the image's longer side
    sizes: Tensor | None = None  # [B, n]: patches per token; None while all are 1
    owners: Tensor | None = None  # [B, N] if traced: the position of each patch's token, or -1

    @classmethod
    def from_grid(cls, features: Tensor, grid: tuple[int, int]) -> "Tokens":
        batch, length, _ = features.shape
        prefix = length - grid[0] * grid[1]
        owners = torch.arange(prefix, length, device=features.device).expand(batch, -1)
        axes = (torch.arange(side, device=features.device) + 0.5 for side in grid)
        centres = F.pad(torch.cartesian_prod(*axes) / max(grid), (0, 0, prefix, 0))
        return cls(features, prefix, centres.expand(batch, -1, -1), owners=owners)

    @property
    def patch_count(self) -> int:
        return self.features.shape[1] - self.prefix

    @property
    def weights(self) -> Tensor:
        """`sizes`, even while all are 1."""
        return torch.ones_like(self.centres[..., 0]) if self.sizes is None else self.sizes

    def best(self, scores: Tensor, count: int) -> "Tokens":
        """The prefix, and the `count` patch tokens with the highest `scores` [B, n - prefix]."""
        return self.select(self.best_positions(scores, count))

    def best_positions(self, scores: Tensor, count: int) -> Tensor:
        """[B, prefix + count], ascending. Of equal scores, the earlier wins."""
        if scores.shape != (shape := (len(self.features), self.patch_count)):
            raise UserError(f"Scores must be [images, patch tokens], {shape}, not {scores.shape}.")
        priority = F.pad(scores.detach(), (self.prefix, 0), value=torch.inf)
        order = priority.argsort(dim=-1, descending=True, stable=True)
        return order[:, : self.prefix + count].sort().values

    def select(self, positions: Tensor) -> "Tokens":
        """Those at `positions` [B, m], which begin with the prefix."""
        length = self.features.shape[1]
        rows = flat_positions(positions, length)
        features = self.features.flatten(0, 1).index_select(0, rows).unflatten(0, positions.shape)
        centres = self.centres.flatten(0, 1).index_select(0, rows).unflatten(0, positions.shape)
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
        with torch.autocast(self.keys.device.type, enabled=False):
            logits = self.queries[:, :, :1].float() @ self.keys.float().mT
        logits = logits * self.keys.shape[-1] ** -0.5
        return (logits if self.bias is None else logits + self.bias).softmax(-1).mean(1)[:, 0]


def flat_positions(positions: Tensor, length: int) -> Tensor:
    """[B, m] positions within each image's `length` tokens, as [B * m] rows of the whole batch."""
    starts = torch.arange(0, len(positions) * length, length, device=positions.device)
    return (positions + starts[:, None]).flatten()


def inverse(positions: Tensor, length: int) -> Tensor:
    """Where each of `length` tokens stands in `positions` [B, m], or -1: [B, length]."""
    order = torch.arange(positions.shape[1], device=positions.device).expand_as(positions)
    return positions.new_full((len(positions), length), -1).scatter(1, positions, order)


def follow(owners: Tensor, moves: Tensor) -> Tensor:
    """`owners` [B, N] once each token has gone to its position in `moves` [B, n], or to -1."""
    return moves.gather(1, owners.clamp_min(0)).where(owners >= 0, -1)
