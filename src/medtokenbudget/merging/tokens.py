"""A sequence on its way through a ViT. B images, n tokens, N patches, D channels, H heads."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from timm.layers import Attention
from torch import Tensor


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


def attend(
    layer: Attention, normed: Tensor, sizes: Tensor | None, first: int | None = None
) -> tuple[Tensor, Attended]:
    """The layer's output [B, n, D] as if each token stood there `size` times, still fused.

    Given `first`, only that many tokens' output.
    """
    heads = layer.qkv(normed).unflatten(-1, (3, layer.num_heads, -1)).permute(2, 0, 3, 1, 4)
    queries, keys, values = layer.q_norm(heads[0, :, :, :first]), layer.k_norm(heads[1]), heads[2]
    bias = None if sizes is None else sizes.log()[:, None, None]
    mixed = F.scaled_dot_product_attention(
        queries,
        keys,
        values,
        attn_mask=None if bias is None else bias.to(values.dtype),
        dropout_p=layer.attn_drop.p if layer.training else 0.0,
    )
    mixed = layer.norm(mixed.transpose(1, 2).flatten(2))
    if layer.gate is not None:
        mixed = mixed * layer.gate(normed[:, :first]).sigmoid()
    return layer.proj_drop(layer.proj(mixed)), Attended(queries, keys, bias)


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
