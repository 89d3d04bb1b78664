"""The ways of cutting tokens inside a ViT."""

import copy
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from timm.layers import Format
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.errors import UserError
from medtokenbudget.merging import schedules
from medtokenbudget.merging.base import Accelerated, Cut, need_class_token
from medtokenbudget.merging.dropping import drop
from medtokenbudget.merging.matching import Priors, apply_merge, choose_merge
from medtokenbudget.merging.tokens import Attended, Tokens


class Unreduced(Accelerated):
    def __init__(self, model: VisionTransformer, keep: float) -> None:
        super().__init__(model)


class Merging(Accelerated):
    def __init__(
        self,
        model: VisionTransformer,
        keep: float | None,
        r: int = 0,
        blocks: Iterable[int] | None = None,
        **priors: float,
    ) -> None:
        """Without `keep`, each of `blocks` merges `r` pairs."""
        super().__init__(model)
        every = range(len(model.blocks))
        self.keep, self.r, self.priors = keep, r, Priors(**priors)
        self.merging_blocks = sorted(set(every if blocks is None else blocks))
        if not self.merging_blocks or not set(self.merging_blocks) <= set(every):
            raise UserError(f"blocks must name some of 0 to {every[-1]}.")
        if self.priors.sigma <= 0 or not all(0 <= value < math.inf for value in priors.values()):
            raise UserError("sigma must be above 0, and the weights 0 or more.")
        if self.priors.attention_from >= 1:
            raise UserError("attention_from is a share of the depth, and must be below 1.")
        if self.priors.attention_weight:
            need_class_token(model, "attention_weight")
        if model.global_pool not in ("token", "avg", "max"):
            raise UserError(f"Tokens cannot be weighed by size in {model.global_pool!r} pooling.")

    def _cuts(self, patches: int) -> dict[int, Cut]:
        blocks = self.merging_blocks
        merges = (
            schedules.merges_at_rate(self.r, patches, len(blocks))
            if self.keep is None
            else schedules.merges_to_keep(self.keep, patches, len(blocks))
        )
        return {b: partial(self._merge, b, r) for b, r in zip(blocks, merges, strict=True) if r}

    def _merge(self, block: int, r: int, tokens: Tokens, attended: Attended) -> Tokens:
        early = block < self.priors.attention_from * len(self.model.blocks)
        priors = replace(self.priors, attention_weight=0.0) if early else self.priors
        return apply_merge(tokens, choose_merge(tokens, attended, r, priors))


class Dropping(Accelerated):
    def __init__(self, model: VisionTransformer, keep: float, fuse: bool = False) -> None:
        super().__init__(model)
        need_class_token(model, "Dropping by attention, as topk and evit do,")
        self.keep, self.fuse = keep, fuse

    def _cuts(self, patches: int) -> dict[int, Cut]:
        blocks = schedules.dropping_blocks(len(self.model.blocks))
        return {block: partial(self._drop, blocks.count(block)) for block in blocks}

    def _drop(self, times: int, tokens: Tokens, attended: Attended) -> Tokens:
        count = tokens.patch_count
        for _ in range(times):  # more than once only in a model of one or two blocks
            count = schedules.left_after_drop(self.keep, count)
        if count == tokens.patch_count:
            return tokens
        return drop(tokens, attended.class_attention(), count, self.fuse)


class Downscaling(Accelerated):
    def __init__(self, model: VisionTransformer, keep: float) -> None:
        super().__init__(model)
        self.keep = keep

    def _embed(self, images: Tensor) -> Tokens:
        grid = self.model.patch_embed.dynamic_feat_size(images.shape[-2:])
        rows, columns = (max(1, round(side * math.sqrt(self.keep))) for side in grid)
        if (rows, columns) == grid:
            return super()._embed(images)
        height, width = self.model.patch_embed.patch_size
        size = rows * height, columns * width
        small = F.interpolate(images.float(), size, mode="bilinear", antialias=True).to(images)
        view = _any_size(self.model)
        embedded = view.norm_pre(view._pos_embed(view.patch_embed(small)))
        tokens = Tokens.from_grid(embedded, (rows, columns))
        # A patch belongs to the coarse patch that holds its centre.
        y, x = (
            (2 * torch.arange(fine, device=images.device) + 1) * coarse // (2 * fine)
            for fine, coarse in zip(grid, (rows, columns), strict=True)
        )
        owners = tokens.prefix + (y[:, None] * columns + x).flatten()
        return replace(tokens, owners=owners.expand(len(images), -1))


def _any_size(model: VisionTransformer) -> VisionTransformer:
    """A view of the model, sharing its weights, in timm's mode that resamples positions."""
    view, embed = copy.copy(model), copy.copy(model.patch_embed)
    embed.strict_img_size, embed.flatten, embed.output_fmt = False, False, Format.NHWC
    view._modules = model._modules | {"patch_embed": embed}
    view.dynamic_img_size = True  # type: ignore[misc]
    return view
