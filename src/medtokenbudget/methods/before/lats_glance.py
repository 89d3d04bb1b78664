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

STEPS, BATCH_SIZE, RATE = 400, 32, 0.01


class GlanceLats(Looker):
    mask_detail = 4

    def __init__(self, vit: VisionTransformer) -> None:
        super().__init__(vit)
        self.offsets = nn.Buffer(torch.zeros(self.count))  # these make logits of the scores

    def scored(self, tokens: Tensor, number: int, box: Box | None) -> Look:
        look = super().scored(tokens, number, box)
        return look._replace(scores=look.scores + self.offsets[number].float())

    def trace(self, last: Look, side: int) -> Tensor:
        """Without a crop, those count as kept that weigh at least as much as in a plain mean."""
        owners = super().trace(last, side)
        heavy = last.scores.softmax(1) >= 1 / last.side**2
        return owners if last.box else kept_only(heavy.gather(1, owners))

    def fit(self, vit: VisionTransformer, batches: Batches, lesion: Tensor, keep: float) -> None:
        """One look after the other, since each is aimed by the one before."""
        masks = lesion.unflatten(1, (1, -1, math.isqrt(lesion.shape[1]))).split(BATCH_SIZE)
        boxes: list[Box | None] = [None] * len(masks)
        for number, side in enumerate(self.sides(vit, keep)):
            aimed = zip(batches(BATCH_SIZE), boxes, strict=True)
            seen = [see(vit, images, side, box) for images, box in aimed]
            targets = [_cover(own, side, box) for own, box in zip(masks, boxes, strict=True)]
            fitted = _fit_scorer(torch.cat(seen)[:, 1:], torch.cat(targets))
            self.queries[number], self.offsets[number] = fitted
            if number + 1 < self.count:
                boxes = [self.aim(self.scored(tokens, number, None)) for tokens in seen]


def _cover(masks: Tensor, side: int, box: Box | None) -> Tensor:
    """[B, side²]: how much of each patch is lesion, over the most that any of its image is."""
    masks = box.crop(masks, masks.shape[-1]) if box else masks
    cover = F.adaptive_avg_pool2d(masks, side).flatten(1)
    return cover / cover.amax(1, keepdim=True).clamp_min(1e-3)


def _fit_scorer(patches: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Logistic regression of [R, n] on [R, n, D]: its weights [D], and its bias."""
    sd, mean = torch.std_mean(patches, dim=(0, 1), correction=0)
    sd = sd.clamp_min(1e-6)
    standard = (patches - mean).div_(sd)
    weight, bias = torch.zeros_like(sd).requires_grad_(), targets.mean().logit(1e-4)
    optimiser = torch.optim.Adam([weight, bias.requires_grad_()])
    for step in track(range(STEPS), "steps"):
        optimiser.param_groups[0]["lr"] = RATE * half_cosine(step / STEPS)
        rows = torch.randperm(len(targets), generator=generator_for("scorer", step))[:BATCH_SIZE]
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(standard[rows] @ weight + bias, targets[rows]).backward()
        optimiser.step()
    return (weight / sd).detach(), (bias - weight @ (mean / sd)).detach()
