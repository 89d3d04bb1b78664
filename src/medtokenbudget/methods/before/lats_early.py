"""Routing by lesion before the first block. B images, N patches, D channels."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.methods.base import Batches
from medtokenbudget.methods.before.downscale import Downscale
from medtokenbudget.methods.budgets import half_cosine, token_count
from medtokenbudget.methods.tokens import Tokens
from medtokenbudget.progress import track
from medtokenbudget.runtime import generator_for

CONTEXT_SCALE = 3 / 8  # the coarse grid's side, as a share of the fine one's
STEPS, BATCH_SIZE, RATE = 400, 32, 0.01


class EarlyLats(Downscale):
    """The likeliest lesion patches as they are, and coarse patches of the rest of the image."""

    def __init__(self, vit: VisionTransformer) -> None:
        super().__init__(vit)
        self.layers = nn.Sequential(nn.Linear(vit.embed_dim, 32), nn.GELU(), nn.Linear(32, 1))
        self.position = nn.Parameter(torch.zeros(vit.patch_embed.num_patches))

    def score(self, embedded: Tensor) -> Tensor:
        """Each patch's logit of being lesion, [B, N], from patch embeddings [B, N, D]."""
        normed = F.layer_norm(embedded, embedded.shape[-1:])
        return self.layers(normed - normed.mean(1, keepdim=True))[..., 0] + self.position

    def embed(self, vit: VisionTransformer, images: Tensor, keep: float) -> Tokens:
        grid, embedded = vit.patch_embed.grid_size, vit.patch_embed(images)
        fine_count, coarse_count = token_counts(vit.patch_embed.num_patches, keep)
        scores = self.score(embedded).float()
        fine = Tokens.from_grid(vit.norm_pre(vit.patch_drop(vit._pos_embed(embedded))), grid)
        fine = fine.best(scores, fine_count)

        # Without the surroundings, a frozen backbone sees the lesion itself differently.
        coarse = super().embed(vit, images, CONTEXT_SCALE**2)
        assert fine.owners is not None
        covered = (fine.owners >= 0) + scores.sigmoid() / 100  # the scores only break ties
        covered = F.adaptive_avg_pool2d(covered.unflatten(1, grid), math.isqrt(coarse.patch_count))
        coarse = coarse.best(-covered.flatten(1), coarse_count)
        return replace(
            fine,
            features=torch.cat([fine.features, coarse.features[:, coarse.prefix :]], dim=1),
            centres=torch.cat([fine.centres, coarse.centres[:, coarse.prefix :]], dim=1),
        )

    def fit(self, vit: VisionTransformer, batches: Batches, lesion: Tensor, keep: float) -> None:
        embedded = torch.empty(*lesion.shape, vit.embed_dim)
        for row, image in enumerate(batches(1)):
            embedded[row] = vit.patch_embed(image)[0].detach()
        optimiser = torch.optim.AdamW(self.parameters())
        for step in track(range(STEPS), "steps"):
            optimiser.param_groups[0]["lr"] = RATE * half_cosine(step / STEPS)
            rows = torch.randperm(len(lesion), generator=generator_for("scorer", step))[:BATCH_SIZE]
            optimiser.zero_grad()
            F.binary_cross_entropy_with_logits(self.score(embedded[rows]), lesion[rows]).backward()
            optimiser.step()


def token_counts(patches: int, keep: float) -> tuple[int, int]:
    """Of fine patches, and of the coarse patches that have the area of the others."""
    fine, coarse_side = token_count(keep, patches), round(math.isqrt(patches) * CONTEXT_SCALE)
    return fine, round(coarse_side**2 * (1 - fine / patches))
