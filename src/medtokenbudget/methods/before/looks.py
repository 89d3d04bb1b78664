"""What the glance, the zoom and their controls share. docs/methods.md has the reasons.

A look is a pass over few patches, whose tokens are pooled under the softmax of their scores.
B images, N patches of the backbone's own grid, n patches of a look, D channels.
"""

import math
from typing import NamedTuple

import torch
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.methods.base import Observation, Reader
from medtokenbudget.methods.before.boxes import Box
from medtokenbudget.methods.before.downscale import coarse_owners, shrunken
from medtokenbudget.methods.blocks import run_blocks

DEPTH = 7 / 12  # the share of the blocks that a look runs


class Look(NamedTuple):
    tokens: Tensor  # [B, 1 + n, D] in fp32: the class token, and the patches
    scores: Tensor  # [B, n]
    box: Box | None  # None for the whole image

    @property
    def side(self) -> int:
        return math.isqrt(int(self.scores.shape[1]))

    def pooled(self) -> Tensor:
        """[B, 2 D]"""
        mean = (self.scores.softmax(1)[..., None] * self.tokens[:, 1:]).sum(1)
        return torch.cat([self.tokens[:, 0], mean], dim=1)


class Looker(Reader):
    """Looks once at the whole image. A subclass that `aim`s shares its tokens with a crop."""

    count = 1  # of looks

    def read(self, vit: VisionTransformer, images: Tensor, keep: float) -> Observation:
        looks: list[Look] = []
        for number, side in enumerate(self.sides(vit, keep)):
            with torch.no_grad():  # fine-tuning does not move the crop
                box = self.aim(looks[-1]) if looks else None
            tokens = see(vit, images, side, box)
            looks.append(Look(tokens, self.score(tokens[:, 1:], number), box))
        pooled = torch.cat([look.pooled() for look in looks], dim=1)
        owners = self.trace(looks[-1], vit.patch_embed.grid_size[0])
        return Observation(pooled, owners, looks=[look.tokens for look in looks])

    def sides(self, vit: VisionTransformer, keep: float) -> list[int]:
        """Of each look's grid. Each takes an equal share of the tokens that are left."""
        sides: list[int] = []
        for to_come in range(self.count, 0, -1):
            left = keep * vit.patch_embed.num_patches - sum(side**2 for side in sides)
            sides.append(round(math.sqrt(max(1, left / to_come))))
        return sides

    def score(self, patches: Tensor, number: int) -> Tensor:
        """[B, n] in fp32, for the patches [B, n, D] of the look of that number."""
        raise NotImplementedError

    def aim(self, look: Look) -> Box:
        """Where the next look goes."""
        raise NotImplementedError

    def trace(self, last: Look, side: int) -> Tensor:
        """[B, N]. Kept are the crop, or else the tokens that weigh as much as in a plain mean."""
        if last.box:
            return kept_only(last.box.holds(side))
        owners = coarse_owners((side, side), (last.side, last.side), last.scores.device)
        return owners.where(favoured(last.scores)[:, owners], -1)


def see(vit: VisionTransformer, images: Tensor, side: int, box: Box | None) -> Tensor:
    """[B, 1 + side², D], of the box or else the whole image."""
    if box:
        images = box.crop(images, side * vit.patch_embed.patch_size[0]).to(images)
    depth = round(DEPTH * len(vit.blocks))
    tokens = run_blocks(vit, shrunken(vit, images, (side, side)), {}, depth).tokens
    features = vit.norm(tokens.features).float()
    return torch.cat([features[:, :1], features[:, tokens.prefix :]], dim=1)


def favoured(scores: Tensor) -> Tensor:
    """Whether each of [B, n] weighs as much under the softmax as in a plain mean."""
    return scores.softmax(1) * scores.shape[1] > 0.999  # with room for rounding


def kept_only(kept: Tensor) -> Tensor:
    """The trace [B, N] of keeping these patches, and dropping the rest."""
    return (kept.long().cumsum(1) - 1).where(kept, -1)
