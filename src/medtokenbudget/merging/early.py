"""`lats_early`: routing by lesion before the first block, and its control.

B images, N patches, D channels.
"""

import math
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.merging.base import Accelerated
from medtokenbudget.merging.dropping import drop
from medtokenbudget.merging.models import Downscaling
from medtokenbudget.merging.tokens import Tokens
from medtokenbudget.routing.schedules import token_count

CONTEXT_SCALE = 3 / 8  # the coarse grid's side, as a share of the fine one's


class Scorer(nn.Module):
    def __init__(self, width: int, patches: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, 32), nn.GELU(), nn.Linear(32, 1))
        self.position = nn.Parameter(torch.zeros(patches))

    def forward(self, embedded: Tensor) -> Tensor:
        """Each patch's logit of being lesion, [B, N], from patch embeddings [B, N, D]."""
        normed = F.layer_norm(embedded, embedded.shape[-1:])
        return self.layers(normed - normed.mean(1, keepdim=True))[..., 0] + self.position


class EarlyRouting(Accelerated):
    """The likeliest lesion patches as they are, and coarse patches of the rest of the image."""

    def __init__(self, model: VisionTransformer, keep: float, scorer: str | Path) -> None:
        """`scorer` is a safetensors file, which may hold a classifier's weights too."""
        super().__init__(model)
        self.fine_count, self.coarse_count = token_counts(model, keep)
        self.coarse = Downscaling(model, CONTEXT_SCALE**2)
        self.scorer = Scorer(model.embed_dim, model.patch_embed.num_patches)
        saved = load_file(scorer)
        self.scorer.load_state_dict({name: saved[name] for name in self.scorer.state_dict()})

    def _embed(self, images: Tensor) -> Tokens:
        model, grid = self.model, self.model.patch_embed.grid_size
        embedded = model.patch_embed(images)
        scores = self.scorer(embedded).float()
        fine = Tokens.from_grid(model.norm_pre(model._pos_embed(embedded)), grid)
        fine = _best(fine, scores, self.fine_count)

        # Without the surroundings, a frozen backbone sees the lesion itself differently.
        coarse = self.coarse._embed(images)
        assert fine.owners is not None
        covered = (fine.owners >= 0) + scores.sigmoid() / 100  # the scores only break ties
        covered = F.adaptive_avg_pool2d(covered.unflatten(1, grid), math.isqrt(coarse.patch_count))
        coarse = _best(coarse, -covered.flatten(1), self.coarse_count)
        return replace(
            fine,
            features=torch.cat([fine.features, coarse.features[:, coarse.prefix :]], dim=1),
            centres=torch.cat([fine.centres, coarse.centres[:, coarse.prefix :]], dim=1),
        )


class MatchedDownscaling(Downscaling):
    """To the square grid that is nearest to `EarlyRouting`'s number of tokens at that `keep`."""

    def __init__(self, model: VisionTransformer, keep: float) -> None:
        super().__init__(model, sum(token_counts(model, keep)) / model.patch_embed.num_patches)


def token_counts(model: VisionTransformer, keep: float) -> tuple[int, int]:
    """Of fine patches, and of the coarse patches that have the area of the others."""
    patches = model.patch_embed.num_patches
    fine, coarse_side = token_count(keep, patches), round(math.isqrt(patches) * CONTEXT_SCALE)
    return fine, round(coarse_side**2 * (1 - fine / patches))


def _best(tokens: Tokens, scores: Tensor, count: int) -> Tokens:
    """`scores` has one per patch token."""
    return drop(tokens, F.pad(scores, (tokens.prefix, 0)), count, fuse=False)
