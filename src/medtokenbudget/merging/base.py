"""A timm ViT whose tokens can be cut. The ViT's own parts do the work, and are never altered.

B images, N patches, D channels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from timm.layers import Attention, PatchEmbed
from timm.models import VisionTransformer, VisionTransformerDistilled
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from medtokenbudget.errors import UserError
from medtokenbudget.merging.tokens import Attended, Tokens, attend

Cut = Callable[[Tokens, Attended], Tokens]  # between a block's attention and its MLP


@dataclass(frozen=True)
class Observation:
    pooled: Tensor  # [B, 2D]: the class token, and the size-weighted mean of the patch tokens
    owners: Tensor  # [B, N], as `trace` gives them
    attention: Tensor  # [B, N]: the class token's last, shared evenly among a token's patches


class Accelerated(nn.Module):
    """By itself, it cuts nothing."""

    def __init__(self, model: VisionTransformer) -> None:
        super().__init__()
        _check_parts(model)
        self.model, self.training = model, model.training

    def forward(self, images: Tensor) -> Tensor:
        """Shaped like the model's own output."""
        model = self.model
        tokens, last_cut = self._before_last_block(images, traced=False)
        if model.global_pool == "token":  # the head reads no patch token
            tokens, _ = _run_block(model.blocks[-1], tokens, None, first=tokens.prefix)
        else:
            tokens, _ = _run_block(model.blocks[-1], tokens, last_cut)
        features = model.norm(tokens.features)
        if model.global_pool == "avg" and tokens.sizes is not None:
            # Scaled so that the model's plain mean becomes the size-weighted one.
            pooled = tokens.sizes[:, 0 if model.pool_include_prefix else tokens.prefix :]
            features = (features * (tokens.sizes / pooled.mean(1, True))[..., None]).to(features)
        return model.forward_head(features)

    @torch.no_grad()
    def trace(self, images: Tensor) -> Tensor:
        """int64 [B, N]: the final patch token, from 0, that each patch ended in; -1 if dropped."""
        before, last_cut = self._before_last_block(images, traced=True)
        return _patch_owners(_run_block(self.model.blocks[-1], before, last_cut)[0])

    def _cuts(self, patches: int) -> dict[int, Cut]:
        """By block."""
        return {}

    def _embed(self, images: Tensor) -> Tokens:
        model = self.model
        embedded = model.norm_pre(model._pos_embed(model.patch_embed(images)))
        return Tokens.from_grid(embedded, model.patch_embed.dynamic_feat_size(images.shape[-2:]))

    def _before_last_block(self, images: Tensor, traced: bool) -> tuple[Tokens, Cut | None]:
        """The last block's input, and its cut."""
        tokens, last = self._embed(images), len(self.model.blocks) - 1
        tokens = tokens if traced else replace(tokens, owners=None)
        cuts = self._cuts(tokens.patch_count)
        for index in range(last):
            tokens, _ = _run_block(self.model.blocks[index], tokens, cuts.get(index))
        return tokens, cuts.get(last)


@torch.no_grad()
def observe(fast: Accelerated, images: Tensor) -> Observation:
    """All that a study measures, from one pass."""
    need_class_token(fast.model, "The study's classifier")
    before, last_cut = fast._before_last_block(images, traced=True)
    tokens, attended = _run_block(fast.model.blocks[-1], before, last_cut)
    features = fast.model.norm(tokens.features).float()
    weights = tokens.weights[:, tokens.prefix :, None]
    mean = (features[:, tokens.prefix :] * weights).sum(1) / weights.sum(1)

    assert before.owners is not None
    positions, held = before.owners.clamp_min(0), before.owners >= 0
    sharing = torch.zeros_like(before.weights).scatter_add(1, positions, held.float())
    attention = (attended.class_attention() / sharing).gather(1, positions).where(held, 0)
    return Observation(torch.cat([features[:, 0], mean], dim=1), _patch_owners(tokens), attention)


def need_class_token(model: VisionTransformer, what: str) -> None:
    if model.cls_token is None:
        raise UserError(f"{what} needs a class token, and this model has none.")


def _run_block(
    block: nn.Module, tokens: Tokens, cut: Cut | None, first: int | None = None
) -> tuple[Tokens, Attended]:
    """Given `first`, only that many tokens' features come out."""
    assert isinstance(block, Block)
    update, attended = attend(block.attn, block.norm1(tokens.features), tokens.sizes, first)  # type: ignore[arg-type]
    features = tokens.features[:, :first] + block.drop_path1(block.ls1(update))
    if cut:
        tokens = cut(replace(tokens, features=features), attended)
        features = tokens.features
    features = features + block.drop_path2(block.ls2(block.mlp(block.norm2(features))))
    return replace(tokens, features=features), attended


def _patch_owners(tokens: Tokens) -> Tensor:
    assert tokens.owners is not None
    return (tokens.owners - tokens.prefix).clamp_min(-1)


def _check_parts(model: VisionTransformer) -> None:
    """Exact types: a subclass may compute something that we would leave out."""

    def require(part: object, *kinds: type) -> None:
        if type(part) not in kinds:
            found = type(part).__name__
            raise UserError(f"Tokens can be cut with {kinds[0].__name__}, not {found}.")

    require(model, VisionTransformer, VisionTransformerDistilled)
    require(model.patch_embed, PatchEmbed)
    require(model.patch_drop, nn.Identity)
    for block in model.blocks:
        require(block, Block)
        require(block.attn, Attention)
    if not model.global_pool:
        raise UserError("Cutting tokens needs a model that pools; with global_pool='' it does not.")
