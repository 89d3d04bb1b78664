"""A timm ViT whose tokens are cut, with timm's interface.

B images, N patches, P prefix tokens, D channels.
"""

from collections.abc import Container
from dataclasses import replace
from typing import Any, NoReturn

import torch
from timm.models import VisionTransformer
from timm.models._features import feature_take_indices
from torch import Tensor

from medtokenbudget.errors import UserError
from medtokenbudget.methods import pooling
from medtokenbudget.methods.base import Observation, Reducer
from medtokenbudget.methods.blocks import (
    Passage,
    check_forwards,
    check_parts,
    refuse_masks,
    run_blocks,
)
from medtokenbudget.methods.hooks import call_as, has_hooks
from medtokenbudget.methods.portable import add_at
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.methods.stand_in import StandIn
from medtokenbudget.methods.tokens import Tokens


class Accelerated(StandIn):
    """A model, and a method that cuts its tokens down to the share `keep`.

    What is not defined here, such as `forward_head`, is the model's own.
    """

    def __init__(self, model: VisionTransformer, method: Reducer, keep: float) -> None:
        check_parts(model)
        super().__init__(model, method)
        # Pruning the last blocks, as timm does for features, must not move the others' cuts.
        vars(self).update(keep=keep, _planned_depth=len(model.blocks))

    def __setattr__(self, name: str, value: Any) -> None:
        """`accelerate`'s arguments can be set later, as ToMe's own code has it for `r`."""
        if name in ("r", *PRIORS):
            self.method.set_option(name, value)
            return
        if name == "keep":
            if not 0 < value <= 1:
                raise UserError(f"keep must be above 0 and at most 1, not {value}.")
            self.method.set_option("r", None)  # or that would overrule it
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.method, name) if name == "r" else super().__getattr__(name)

    def forward(
        self, x: Tensor, attn_mask: Tensor | None = None, is_causal: bool = False
    ) -> Tensor:
        """Shaped like the model's own output. The arguments have timm's names."""
        _refuse_symbols(x)
        refuse_masks(attn_mask, is_causal)
        if has_hooks(self.model):
            return call_as(self.model, lambda *a, **k: (self._forward(*a, **k), None), x)[0]
        return self._forward(x)

    def _forward(self, images: Tensor, **masks: Any) -> Tensor:
        refuse_masks(**masks)
        model = self.model
        if "forward_features" in self.__dict__:  # a user has replaced it
            return model.forward_head(self.forward_features(images))
        prefix_only = pooling.reads_prefix_only(model) and not self._last_tokens_are_watched()
        passage = self._run(images, traced=pooling.reads_grid(model), prefix_only=prefix_only)
        return pooling.head(model, self._normed(passage.tokens))

    def forward_features(
        self, x: Tensor, attn_mask: Tensor | None = None, is_causal: bool = False
    ) -> Tensor:
        """[B, P + N, D], of which `forward_head` makes what `forward` gives."""
        refuse_masks(attn_mask, is_causal)
        return pooling.features(self.model, self._normed(self._run(x).tokens))

    def forward_intermediates(
        self,
        x: Tensor,
        indices: int | list[int] | None = None,
        return_prefix_tokens: bool = False,
        norm: bool = False,
        stop_early: bool = False,
        output_fmt: str = "NCHW",
        intermediates_only: bool = False,
        output_dict: bool = False,
        attn_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Any:
        """As timm's, with each block's tokens spread over the whole grid."""
        refuse_masks(attn_mask, is_causal)
        if output_fmt not in ("NCHW", "NLC"):
            raise UserError(f"output_fmt must be NCHW or NLC, not {output_fmt!r}.")
        model, prefix = self.model, self.model.num_prefix_tokens
        wanted, last = feature_take_indices(len(model.blocks), indices)
        depth = last + 1 if stop_early else len(model.blocks)
        passage = self._run(x, depth=depth, take=[index + 1 for index in wanted])
        layers = [pooling.spread(model, self._normed(t) if norm else t) for t in passage.taken]
        prefixes, patches = [y[:, :prefix] for y in layers], [y[:, prefix:] for y in layers]
        if output_fmt == "NCHW":
            grid = model.patch_embed.dynamic_feat_size(x.shape[-2:])
            patches = [
                y.transpose(1, 2).reshape(y.shape[0], -1, *grid).contiguous() for y in patches
            ]

        result: dict[str, Any] = {"image_intermediates": patches}
        if with_prefix := return_prefix_tokens and prefix:
            result["image_intermediates_prefix"] = prefixes
        if not intermediates_only:
            result["image_features"] = pooling.features(model, self._normed(passage.tokens))
        if output_dict:
            return result
        listed = list(zip(patches, prefixes, strict=True)) if with_prefix else patches
        return listed if intermediates_only else (result["image_features"], listed)

    get_intermediate_layers = VisionTransformer.get_intermediate_layers  # calls the above

    def forward_tokens(self, images: Tensor) -> Tensor:
        """[B, P + n, D]: the prefix, then the n patch tokens left, which `trace` counts."""
        return self.model.norm(self._run(images, traced=False).tokens.features)

    @torch.no_grad()
    def trace(self, images: Tensor, depth: int | None = None) -> Tensor:
        """int64 [B, N]: the patch token, from 0, that each patch is in; -1 if it was dropped.

        After the first `depth` blocks, by default all.
        """
        if depth is not None and not 0 <= depth <= len(self.model.blocks):
            raise UserError(f"depth must be from 0 to {len(self.model.blocks)}, not {depth}.")
        return _patch_owners(self._run(images, depth=depth).tokens)

    def _observe(self, images: Tensor) -> Observation:
        """It pools the class token, and the size-weighted mean of the patch tokens."""
        tokens, attended, (before,) = self._run(images, take=[len(self.model.blocks) - 1])
        tokens = self._normed(tokens)
        features, weights = tokens.features.float(), tokens.weights[:, tokens.prefix :, None]
        mean = (features[:, tokens.prefix :] * weights).sum(1) / weights.sum(1)

        assert attended is not None
        positions, held = before.places()
        sharing = add_at(torch.zeros_like(before.weights), positions, held.float())
        attention = (attended.class_attention() / sharing).gather(1, positions).where(held, 0)
        pooled, output = torch.cat([features[:, 0], mean], dim=1), pooling.head(self.model, tokens)
        return Observation(pooled, _patch_owners(tokens), attention, output.float())

    def _run(
        self,
        images: Tensor,
        traced: bool = True,
        depth: int | None = None,
        take: Container[int] = (),
        prefix_only: bool = False,
    ) -> Passage:
        _refuse_symbols(images)
        model, method, planned = self.model, self.method, self._planned_depth
        check_forwards(model)
        if method.training != model.training:  # it was set on the model
            method.train(model.training)
        tokens = method.embed(model, images, self.keep)
        cuts = method.cuts(planned, tokens.patch_count, self.keep)
        if any(block not in range(planned) for block in cuts):
            raise UserError(f"cuts must name blocks from 0 to {planned - 1}, not {sorted(cuts)}.")
        tokens = tokens if traced else replace(tokens, owners=None)
        return run_blocks(model, tokens, cuts, depth, take, prefix_only)

    def _normed(self, tokens: Tokens) -> Tokens:
        return replace(tokens, features=self.model.norm(tokens.features))

    def _last_tokens_are_watched(self) -> bool:
        """By a hook, which then needs the last block's patch tokens even if the head does not."""
        blocks = self.model.blocks
        return any(has_hooks(part) for part in (blocks, *blocks[-1].modules(), self.model.norm))

    def extra_repr(self) -> str:
        return f"{type(self.method).__name__}, keep={self.keep}"

    def __prepare_scriptable__(self) -> NoReturn:
        raise UserError(
            "torch.jit.script cannot compile a method. Use torch.jit.trace or torch.export."
        )


def _patch_owners(tokens: Tokens) -> Tensor:
    positions, held = tokens.places()
    return (positions - tokens.prefix).where(held, -1)


def _refuse_symbols(images: object) -> None:
    if isinstance(images, torch.fx.Proxy):
        raise UserError(
            "torch.fx's symbolic tracing, as in create_feature_extractor, cannot count tokens. "
            "Use torch.export for a graph, and forward_intermediates or hooks for features."
        )
