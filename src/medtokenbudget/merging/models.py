"""A timm ViT run on fewer tokens. The ViT's own parts do the work, and are never altered."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from timm.layers import Format
from timm.models import VisionTransformer
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from medtokenbudget.merging import schedules
from medtokenbudget.merging.dropping import drop
from medtokenbudget.merging.matching import Priors, apply_merge, choose_merge
from medtokenbudget.merging.tokens import Attended, Tokens, attend

Cut = Callable[[Tokens, Attended], Tokens]  # between a block's attention and its MLP


class Accelerated(nn.Module):
    def __init__(self, model: VisionTransformer) -> None:
        super().__init__()
        self.model, self.training = model, model.training

    def forward(self, images: Tensor) -> Tensor:
        """Shaped like the model's own output."""
        tokens = self._encode(images)
        features = tokens.features
        if self.model.global_pool == "avg" and tokens.sizes is not None:
            # Scaled so that the model's plain mean becomes the size-weighted one.
            pooled = tokens.sizes[:, 0 if self.model.pool_include_prefix else tokens.prefix :]
            features = (features * (tokens.sizes / pooled.mean(1, True))[..., None]).to(features)
        return self.model.forward_head(features)

    @torch.no_grad()
    def trace(self, images: Tensor) -> Tensor:
        """int64 [B, N]: the final patch token, from 0, that each patch ended in; -1 if dropped."""
        tokens = self._encode(images)
        return (tokens.owners - tokens.prefix).clamp_min(-1)

    def _cuts(self, patches: int) -> dict[int, Cut]:
        """By block."""
        return {}

    def _grid(self, images: Tensor) -> tuple[int, int]:
        return self.model.patch_embed.dynamic_feat_size(images.shape[-2:])

    def _encode(self, images: Tensor) -> Tokens:
        model = self.model
        embedded = model.norm_pre(model._pos_embed(model.patch_embed(images)))
        tokens = Tokens.from_grid(embedded, self._grid(images))
        cuts = self._cuts(tokens.patch_count)
        for index, block in enumerate(model.blocks):
            assert isinstance(block, Block)
            tokens = _run_block(block, tokens, cuts.get(index))
        return replace(tokens, features=model.norm(tokens.features))


def _run_block(block: Block, tokens: Tokens, cut: Cut | None) -> Tokens:
    update, attended = attend(block.attn, block.norm1(tokens.features), tokens.sizes)  # type: ignore[arg-type]
    tokens = replace(tokens, features=tokens.features + block.drop_path1(block.ls1(update)))
    if cut:
        tokens = cut(tokens, attended)
    update = block.mlp(block.norm2(tokens.features))
    return replace(tokens, features=tokens.features + block.drop_path2(block.ls2(update)))


class Merging(Accelerated):
    def __init__(
        self,
        model: VisionTransformer,
        schedule: Callable[[int, int], list[int]],
        blocks: Sequence[int],
        priors: Priors,
    ) -> None:
        """`schedule` gives each block's merges from the numbers of patches and of blocks."""
        super().__init__(model)
        self.schedule, self.merging_blocks, self.priors = schedule, blocks, priors

    def _cuts(self, patches: int) -> dict[int, Cut]:
        merges = zip(
            self.merging_blocks, self.schedule(patches, len(self.merging_blocks)), strict=True
        )
        return {block: partial(self._merge, r) for block, r in merges if r}

    def _merge(self, r: int, tokens: Tokens, attended: Attended) -> Tokens:
        return apply_merge(tokens, choose_merge(tokens, attended, r, self.priors))


class Dropping(Accelerated):
    def __init__(self, model: VisionTransformer, keep: float, fuse: bool) -> None:
        super().__init__(model)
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

    def _encode(self, images: Tensor) -> Tokens:
        grid = self._grid(images)
        rows, columns = (max(1, round(side * math.sqrt(self.keep))) for side in grid)
        if (rows, columns) == grid:
            return super()._encode(images)
        height, width = self.model.patch_embed.patch_size
        size = rows * height, columns * width
        small = F.interpolate(images.float(), size, mode="bilinear", antialias=True).to(images)
        tokens = Tokens.from_grid(_any_size(self.model).forward_features(small), (rows, columns))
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
