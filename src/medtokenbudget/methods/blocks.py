"""A timm ViT's blocks, run on tokens that can be cut between attention and MLP.

Their own layers do the work, and are never altered. B images, n tokens, D channels.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch.nn.functional as F
from timm.layers import Attention, PatchEmbed
from timm.models import VisionTransformer, VisionTransformerDistilled
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from medtokenbudget.errors import UserError
from medtokenbudget.methods.base import Cut
from medtokenbudget.methods.hooks import call_as
from medtokenbudget.methods.tokens import Attended, Tokens


class Passage(NamedTuple):
    tokens: Tokens  # the last block's output
    attended: Attended | None  # what its attention saw
    taken: list[Tokens]  # at each of the depths that were asked for


def run_blocks(
    vit: VisionTransformer,
    tokens: Tokens,
    cuts: Mapping[int, Cut],
    depth: int | None = None,
    take: Container[int] = (),
    prefix_only: bool = False,
) -> Passage:
    """The first `depth` blocks. `take` counts blocks run too, so 0 is the first block's input.

    With `prefix_only`, the last block cuts nothing, and gives only the prefix's features.
    """
    blocks: Sequence[Any] = [*vit.blocks][:depth]

    def forward(features: Tensor) -> tuple[Tensor, Passage]:
        now, attended = _from_hooks(tokens, features), None
        taken = [now] if 0 in take else []
        for index, block in enumerate(blocks):
            first = now.prefix if prefix_only and index == len(blocks) - 1 else None
            run = partial(_run_block, block, now, cuts.get(index) if first is None else None, first)
            if vit.grad_checkpointing:
                now, attended = checkpoint(run, now.features, use_reentrant=False)
            else:
                now, attended = run(now.features)
            if index + 1 in take:
                taken.append(now)
        return now.features, Passage(now, attended, taken)

    if depth is not None:  # as in timm, a part of the blocks does not count as calling them
        return forward(tokens.features)[1]
    features, passage = call_as(vit.blocks, forward, tokens.features)
    return Passage(_from_hooks(passage.tokens, features), passage.attended, passage.taken)


def _run_block(
    block: Any, tokens: Tokens, cut: Cut | None, first: int | None, features: Tensor
) -> tuple[Tokens, Attended]:
    """Given `first`, only that many tokens' features come out."""

    def forward(x: Tensor, **masks: Any) -> tuple[Tensor, tuple[Tokens, Attended]]:
        given = _from_hooks(tokens, x)
        attend = partial(_attend, block.attn, given.sizes, first)
        masks = {"attn_mask": None, "is_causal": False} | masks
        update, attended = call_as(block.attn, attend, block.norm1(x), **masks)
        x = (x if first is None else x[:, :first]) + block.drop_path1(block.ls1(update))
        if cut is not None:
            given = cut(replace(given, features=x), attended)
            x = given.features
        x = x + block.drop_path2(block.ls2(block.mlp(block.norm2(x))))
        return x, (replace(given, features=x), attended)

    features, (result, attended) = call_as(block, forward, features)
    return _from_hooks(result, features), attended


def _attend(
    layer: Attention, sizes: Tensor | None, first: int | None, normed: Tensor, **masks: Any
) -> tuple[Tensor, Attended]:
    """The layer's output [B, n, D] as if each token stood there `size` times."""
    refuse_masks(**masks)
    gate = None if layer.gate is None else layer.gate(normed[:, :first]).sigmoid()
    # Not `unflatten`, after which the tracing ONNX exporter takes the batch's size for fixed.
    shape = normed.shape[0], normed.shape[1], 3, layer.num_heads, layer.head_dim
    heads = layer.qkv(normed).reshape(shape).permute(2, 0, 3, 1, 4)
    queries, keys, values = layer.q_norm(heads[0, :, :, :first]), layer.k_norm(heads[1]), heads[2]
    bias = None if sizes is None else sizes.log()[:, None, None]
    mask = None if bias is None else bias.to(values.dtype)
    if layer.fused_attn:
        dropout = layer.attn_drop.p if layer.training else 0.0
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask, dropout)
    else:
        logits = (queries * layer.scale) @ keys.transpose(-2, -1)
        mixed = layer.attn_drop((logits if mask is None else logits + mask).softmax(-1)) @ values
    mixed = layer.norm(mixed.transpose(1, 2).flatten(2))
    output = layer.proj_drop(layer.proj(mixed if gate is None else mixed * gate))
    return output, Attended(queries, keys, bias)


def _from_hooks(tokens: Tokens, features: Tensor) -> Tokens:
    """`tokens`, with the features that hooks may have put in place of theirs."""
    if features is tokens.features:
        return tokens
    if features.shape[1] != tokens.features.shape[1]:
        raise UserError(
            "A hook on the blocks adds or removes tokens, which only the method may do."
        )
    return replace(tokens, features=features)


def refuse_masks(attn_mask: Tensor | None = None, is_causal: bool = False) -> None:
    if attn_mask is not None or is_causal:
        raise UserError("attn_mask and is_causal need every token in its place: use fast.model.")


def check_parts(vit: VisionTransformer) -> None:
    """Exact types: a subclass may compute something that we would leave out."""

    def require(part: object, *kinds: type) -> None:
        if (found := type(part)) not in kinds:
            raise UserError(f"Tokens can be cut with {kinds[0].__name__}, not {found.__name__}.")

    require(vit, VisionTransformer, VisionTransformerDistilled)
    require(vit.patch_embed, PatchEmbed)
    check_forwards(vit)


def check_forwards(vit: VisionTransformer) -> None:
    """Those whose work is done here must be timm's. Cheap, since they can change at any time."""

    def require(part: Any, kind: type[nn.Module], name: str) -> None:
        if type(part).forward is not kind.forward:
            raise UserError(f"Tokens can be cut with {kind.__name__}, not {type(part).__name__}.")
        if "forward" in part.__dict__:
            raise UserError(f"The replaced forward of {name} would not run. Use a hook instead.")

    require(vit, VisionTransformer, "the model")
    if "forward_features" in vit.__dict__:
        raise UserError("The model's replaced forward_features would not run. Use a hook instead.")
    require(vit.patch_drop, nn.Identity, "patch_drop")
    require(vit.blocks, nn.Sequential, "blocks")
    for index, block in enumerate(vit.blocks):
        require(block, Block, f"blocks.{index}")
        require(block.attn, Attention, f"blocks.{index}.attn")
