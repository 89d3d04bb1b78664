"""Lesion-Aware Token Scoring and its top-K router. B images, N patches, D channels."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Learned, Selector, top_k, weighted_mean
from medtokenbudget.methods.dropout import WindowedDropout

HIDDEN, DEPTH = 256, 4
TEMPERATURE = 0.5
CPU_CHUNK = 2048  # tokens a thread scores at a time, so that activations stay in its cache


class Scorer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width // 16)
        self.embed = nn.Linear(width + 2 + width // 16, HIDDEN)
        self.linears = nn.ModuleList(nn.Linear(HIDDEN, HIDDEN) for _ in range(DEPTH))
        self.norms = nn.ModuleList(nn.LayerNorm(HIDDEN) for _ in range(DEPTH))
        self.out = nn.Linear(HIDDEN, 1)

    def forward(self, features: Features, generator: Generator) -> Tensor:
        """Score logits [B, N]."""
        tokens = features.tokens.flatten(0, 1)
        signals = torch.stack([features.entropy, features.norm], dim=-1).flatten(0, 1)
        contrast = features.contrast.reshape(-1, 1)

        # Nothing stands between `embed` and the first layer, so one product does the work of both.
        first, *others = self.linears
        weight, bias = first.weight @ self.embed.weight, first(self.embed.bias)  # type: ignore[operator]
        token_weight = weight[:, : tokens.shape[1]].contiguous()
        signal_weight = weight[:, tokens.shape[1] :].contiguous()

        size = min(len(tokens), CPU_CHUNK * torch.get_num_threads() if tokens.is_cpu else 1 << 20)
        shape, device = (size, HIDDEN), tokens.device.type
        dropout = WindowedDropout(shape, generator, device) if self.training else nn.Identity()
        logits = []
        for start in range(0, len(tokens), size):
            rows = slice(start, start + size)
            chunk = tokens[rows].to(weight.dtype)
            extra = torch.cat([signals[rows], self.project(chunk) * contrast[rows]], dim=-1)
            hidden = F.linear(chunk, token_weight, bias).addmm_(extra.to(weight), signal_weight.T)
            for norm, following in zip(self.norms, [*others, self.out], strict=True):
                hidden = following(dropout(F.gelu(norm(hidden))))
            logits.append(hidden)
        return torch.cat(logits).float().view_as(features.norm)


class Lats(Selector, Learned):
    def __init__(
        self, width: int, mask_weight: float, diversity_weight: float, teacher_weight: float
    ) -> None:
        super().__init__(width)
        self.scorer = Scorer(width)
        self.mask_weight = mask_weight
        self.diversity_weight = diversity_weight
        self.teacher_weight = teacher_weight

    def score(self, features: Features, generator: Generator) -> Tensor:
        return smooth(self.scorer(features, generator).sigmoid(), features.side)

    def forward(
        self, features: Features, count: int, generator: Generator
    ) -> tuple[Tensor, Tensor]:
        logits = self.scorer(features, generator)
        scores = logits.sigmoid()
        noise = gumbel_noise(scores.shape, generator).to(scores.device)
        selection = straight_through_top_k(smooth(scores, features.side), noise, count)

        loss = self.diversity_weight * diversity_loss(scores)
        loss = loss + self.teacher_weight * F.mse_loss(scores, features.teacher)
        if features.lesion is not None and features.has_mask is not None:
            loss = loss + self.mask_weight * mask_loss(logits, features.lesion, features.has_mask)
        return weighted_mean(features.tokens, selection[:, None])[:, 0], loss


def smooth(scores: Tensor, side: int) -> Tensor:
    """The 3x3 mean of [B, N] scores, counting zeros beyond the edge."""
    return F.avg_pool2d(scores.view(-1, 1, side, side), 3, stride=1, padding=1).flatten(1)


def gumbel_noise(shape: torch.Size, generator: Generator) -> Tensor:
    uniform = torch.rand(shape, generator=generator).clamp_min(1e-20)
    return -(-uniform.log()).log()


def straight_through_top_k(scores: Tensor, noise: Tensor, count: int) -> Tensor:
    """[B, N]: the hard top `count` going forward, min(1, count * softmax) going back."""
    perturbed = (scores.logit(eps=1e-4) + noise) / TEMPERATURE
    soft = (count * perturbed.softmax(-1)).clamp_max(1)
    return top_k(perturbed, [count])[:, 0] + (soft - soft.detach())


def mask_loss(logits: Tensor, lesion: Tensor, has_mask: Tensor) -> Tensor:
    """Binary cross-entropy of [B, N] logits over the images that have a mask; 0 if none has."""
    per_image = F.binary_cross_entropy_with_logits(logits, lesion, reduction="none").mean(-1)
    return (per_image * has_mask).sum() / has_mask.sum().clamp_min(1)


def diversity_loss(scores: Tensor) -> Tensor:
    """Mean cosine between the [B, N] score maps of different images; 0 for a single image."""
    unit = F.normalize(scores, dim=-1)
    pairs = len(scores) * (len(scores) - 1)
    return (unit.sum(0).square().sum() - unit.square().sum()) / max(pairs, 1)
