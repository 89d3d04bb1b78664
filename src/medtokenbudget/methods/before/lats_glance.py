"""One look at a shrunken image, pooled where masks taught a scorer to expect the lesion.

B images, R training images, n patches of a look, D channels.
"""

import math

import torch
import torch.nn.functional as F
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.methods.base import Batches
from medtokenbudget.methods.before.boxes import Box
from medtokenbudget.methods.before.looks import Look, Looker, kept_only, see
from medtokenbudget.methods.budgets import half_cosine
from medtokenbudget.progress import track
from medtokenbudget.runtime import generator_for

HIDDEN, STEPS, BATCH_SIZE, RATE = 64, 400, 32, 3e-3


class GlanceLats(Looker):
    mask_detail = 4

    def __init__(self, vit: VisionTransformer) -> None:
        super().__init__(vit)
        self.scorers = nn.ModuleList(
            nn.Sequential(nn.Linear(vit.embed_dim, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, 1))
            for _ in range(self.count)
        )

    def score(self, patches: Tensor, number: int) -> Tensor:
        """Each patch's logit of being lesion."""
        return self.scorers[number](patches.to(next(self.parameters())))[..., 0].float()

    def trace(self, last: Look, side: int) -> Tensor:
        """As a selection, so that it has a retention."""
        return kept_only(super().trace(last, side) >= 0)

    def fit(self, vit: VisionTransformer, batches: Batches, lesion: Tensor, keep: float) -> None:
        """One look after the other, since each is aimed by the one before."""
        masks = lesion.unflatten(1, (1, -1, math.isqrt(lesion.shape[1]))).split(BATCH_SIZE)
        boxes: list[Box | None] = [None] * len(masks)
        for number, side in enumerate(self.sides(vit, keep)):
            aimed = zip(batches(BATCH_SIZE), boxes, strict=True)
            seen = [see(vit, images, side, box) for images, box in aimed]
            targets = [_cover(own, side, box) for own, box in zip(masks, boxes, strict=True)]
            _teach(self.scorers[number], torch.cat(seen)[:, 1:], torch.cat(targets))
            if number + 1 < self.count:
                with torch.no_grad():
                    looks = (Look(own, self.score(own[:, 1:], number), None) for own in seen)
                    boxes = [self.aim(look) for look in looks]


def _cover(masks: Tensor, side: int, box: Box | None) -> Tensor:
    """[B, side²]: how much of each patch is lesion, over the most that any of its image is."""
    masks = box.crop(masks, masks.shape[-1]) if box else masks
    cover = F.adaptive_avg_pool2d(masks, side).flatten(1)
    return cover / cover.amax(1, keepdim=True).clamp_min(1e-3)


def _teach(scorer: nn.Module, patches: Tensor, targets: Tensor) -> None:
    """To give the targets [R, n] from the patches [R, n, D]."""
    optimiser = torch.optim.AdamW(scorer.parameters())
    for step in track(range(STEPS), "steps"):
        optimiser.param_groups[0]["lr"] = RATE * half_cosine(step / STEPS)
        rows = torch.randperm(len(targets), generator=generator_for("scorer", step))[:BATCH_SIZE]
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(scorer(patches[rows])[..., 0], targets[rows]).backward()
        optimiser.step()
