"""A timm ViT whose tokens can be cut. The ViT's own parts do the work, and are never altered.

B images, N patches, D channels.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from timm.layers import Attention, PatchEmbed
from timm.models import VisionTransformer, VisionTransformerDistilled
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from medtokenbudget.errors import UserError
from medtokenbudget.methods.base import Cut, Reducer, need_class_token
from medtokenbudget.methods.loading import resolve
from medtokenbudget.methods.tokens import Attended, Tokens
from medtokenbudget.runtime import seeded


@dataclass(frozen=True)
class Observation:
    pooled: Tensor  # [B, 2D]: the class token, and the size-weighted mean of the patch tokens
    owners: Tensor  # [B, N], as `trace` gives them
    attention: Tensor  # [B, N]: the class token's last, shared evenly among a token's patches
    output: Tensor  # [B, C]: the model's own


class Accelerated(nn.Module):
    """A model, and a method that cuts its tokens down to the share `keep`."""

    def __init__(self, model: VisionTransformer, method: Reducer, keep: float) -> None:
        super().__init__()
        check_parts(model)
        self.model, self.method, self.keep = model, method.train(model.training), keep
        self.training = model.training

    def forward(self, images: Tensor) -> Tensor:
        """Shaped like the model's own output."""
        model = self.model
        tokens, last_cut = self._before_last_block(images, traced=False)
        if model.global_pool == "token":  # the head reads no patch token
            tokens, _ = _run_block(model.blocks[-1], tokens, None, first=tokens.prefix)
        else:
            tokens, _ = _run_block(model.blocks[-1], tokens, last_cut)
        return self._head(tokens)

    def _head(self, tokens: Tokens) -> Tensor:
        model = self.model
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

    def _before_last_block(self, images: Tensor, traced: bool) -> tuple[Tokens, Cut | None]:
        """The last block's input, and its cut."""
        tokens, last = self.method.embed(self.model, images, self.keep), len(self.model.blocks) - 1
        tokens = tokens if traced else replace(tokens, owners=None)
        cuts = self.method.cuts(last + 1, tokens.patch_count, self.keep)
        if not set(cuts) <= set(range(last + 1)):
            raise UserError(f"cuts must name blocks from 0 to {last}, not {sorted(cuts)}.")
        for index in range(last):
            tokens, _ = _run_block(self.model.blocks[index], tokens, cuts.get(index))
        return tokens, cuts.get(last)


def build(
    model: VisionTransformer,
    target: str,
    keep: float,
    options: Mapping[str, Any],
    weights: Path | None = None,
) -> Accelerated:
    """From a spec's `target`. `weights` has what it learned, and may hold a classifier's too."""
    with seeded("scorer"):
        method = resolve(target, Reducer)(model, **options)
    if weights:
        saved = load_file(weights)
        method.load_state_dict({name: saved[name] for name in method.state_dict()})
    return Accelerated(model, method, keep)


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
    pooled = torch.cat([features[:, 0], mean], dim=1)
    return Observation(pooled, _patch_owners(tokens), attention, fast._head(tokens).float())


def count_gflops(fast: Accelerated, image_size: int) -> float:
    """Billions of multiply-adds in one image's matrix products, through every block in full."""
    # The counter cannot see into fused attention on a CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        fast.trace(torch.zeros(1, 3, image_size, image_size))
    return counter.get_total_flops() / 2e9


def _run_block(
    block: nn.Module, tokens: Tokens, cut: Cut | None, first: int | None = None
) -> tuple[Tokens, Attended]:
    """Given `first`, only that many tokens' features come out."""
    assert isinstance(block, Block)
    update, attended = _attend(block.attn, block.norm1(tokens.features), tokens.sizes, first)  # type: ignore[arg-type]
    features = tokens.features[:, :first] + block.drop_path1(block.ls1(update))
    if cut:
        tokens = cut(replace(tokens, features=features), attended)
        features = tokens.features
    features = features + block.drop_path2(block.ls2(block.mlp(block.norm2(features))))
    return replace(tokens, features=features), attended


def _attend(
    layer: Attention, normed: Tensor, sizes: Tensor | None, first: int | None = None
) -> tuple[Tensor, Attended]:
    """The layer's output [B, n, D] as if each token stood there `size` times, still fused.

    Given `first`, only that many tokens' output.
    """
    heads = layer.qkv(normed).unflatten(-1, (3, layer.num_heads, -1)).permute(2, 0, 3, 1, 4)
    queries, keys, values = layer.q_norm(heads[0, :, :, :first]), layer.k_norm(heads[1]), heads[2]
    bias = None if sizes is None else sizes.log()[:, None, None]
    mask = None if bias is None else bias.to(values.dtype)
    dropout = layer.attn_drop.p if layer.training else 0.0
    mixed = F.scaled_dot_product_attention(queries, keys, values, mask, dropout)
    mixed = layer.norm(mixed.transpose(1, 2).flatten(2))
    if layer.gate is not None:
        mixed = mixed * layer.gate(normed[:, :first]).sigmoid()
    return layer.proj_drop(layer.proj(mixed)), Attended(queries, keys, bias)


def _patch_owners(tokens: Tokens) -> Tensor:
    assert tokens.owners is not None
    return (tokens.owners - tokens.prefix).clamp_min(-1)


def check_parts(model: VisionTransformer) -> None:
    """Exact types: a subclass may compute something that we would leave out."""

    def require(part: object, *kinds: type) -> None:
        if (found := type(part)) not in kinds:
            raise UserError(f"Tokens can be cut with {kinds[0].__name__}, not {found.__name__}.")

    require(model, VisionTransformer, VisionTransformerDistilled)
    require(model.patch_embed, PatchEmbed)
    require(model.patch_drop, nn.Identity)
    for block in model.blocks:
        require(block, Block)
        require(block.attn, Attention)
    if not model.global_pool:
        raise UserError("Cutting tokens needs a model that pools; with global_pool='' it does not.")
