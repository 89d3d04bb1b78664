"""`accelerate`, and what it refuses."""

import math
from collections.abc import Iterable
from functools import partial

from timm.layers import Attention, PatchEmbed
from timm.models import VisionTransformer, VisionTransformerDistilled
from timm.models.vision_transformer import Block
from torch import nn

from medtokenbudget.errors import UserError
from medtokenbudget.merging import schedules
from medtokenbudget.merging.matching import Priors
from medtokenbudget.merging.models import Accelerated, Downscaling, Dropping, Merging
from medtokenbudget.methods import ACCELERATORS

SPATIAL_TOME = Priors(sigma=0.2, spatial_weight=0.2, attention_weight=0.0)


def accelerate(
    model: VisionTransformer,
    method: str,
    *,
    keep: float | None = None,
    r: int | None = None,
    blocks: Iterable[int] | None = None,
    sigma: float | None = None,
    spatial_weight: float | None = None,
    attention_weight: float | None = None,
) -> Accelerated:
    """A module that runs `model` on fewer tokens, sharing its weights and leaving it untouched.

    `method` is `tome`, `spatial_tome`, `topk`, `evit` or `downscale`. `keep` is the share of patch
    tokens left at the end. The two merging methods take `r`, the merges per block, in its place,
    and `blocks`, those that merge. The last three arguments are `spatial_tome`'s priors.
    """
    given = {"sigma": sigma, "spatial_weight": spatial_weight, "attention_weight": attention_weight}
    priors = {name: value for name, value in given.items() if value is not None}
    merges = method in ("tome", "spatial_tome")
    if method not in ACCELERATORS:
        raise UserError(f"{method!r} is not one of {', '.join(ACCELERATORS)}.")
    if priors and method != "spatial_tome":
        raise UserError(f"{method} takes no {' or '.join(priors)}; spatial_tome does.")
    if not merges and (r is not None or blocks is not None):
        raise UserError(f"{method} takes keep, and neither r nor blocks.")
    if (keep is None) == (r is None):
        raise UserError("Give either keep or r.")
    if keep is not None and not 0 < keep <= 1:
        raise UserError(f"keep must be above 0 and at most 1, not {keep}.")
    if r is not None and not (r >= 0 and r % 1 == 0):
        raise UserError(f"r must be a whole number, 0 or more, not {r}.")
    _check_model(model, method)

    if merges:
        start = SPATIAL_TOME if method == "spatial_tome" else Priors()
        return _merging(model, method, keep, r, blocks, Priors(**vars(start) | priors))
    assert keep is not None
    if method == "downscale":
        return Downscaling(model, keep)
    _need_class_token(model, method)
    return Dropping(model, keep, fuse=method == "evit")


def _merging(
    model: VisionTransformer,
    method: str,
    keep: float | None,
    r: int | None,
    blocks: Iterable[int] | None,
    priors: Priors,
) -> Merging:
    every = range(len(model.blocks))
    chosen = sorted(set(every if blocks is None else blocks))
    if not chosen or not set(chosen) <= set(every):
        raise UserError(f"blocks must name some of 0 to {every[-1]}.")
    if priors.sigma <= 0 or not all(0 <= value < math.inf for value in vars(priors).values()):
        raise UserError("sigma must be above 0, and the weights 0 or more.")
    if priors.attention_weight:
        _need_class_token(model, "attention_weight")
    if model.global_pool not in ("token", "avg", "max"):
        raise UserError(f"{method} cannot weigh tokens by size in {model.global_pool!r} pooling.")
    if keep is None:
        return Merging(model, partial(schedules.merges_at_rate, int(r or 0)), chosen, priors)
    return Merging(model, partial(schedules.merges_to_keep, keep), chosen, priors)


def _check_model(model: VisionTransformer, method: str) -> None:
    """Exact types: a subclass may compute something that we would leave out."""

    def require(part: object, *kinds: type) -> None:
        if type(part) not in kinds:
            raise UserError(f"{method} supports {kinds[0].__name__}, not {type(part).__name__}.")

    require(model, VisionTransformer, VisionTransformerDistilled)
    require(model.patch_embed, PatchEmbed)
    require(model.patch_drop, nn.Identity)
    for block in model.blocks:
        require(block, Block)
        require(block.attn, Attention)
    if not model.global_pool:
        raise UserError(f"{method} needs a model that pools; with global_pool='' it does not.")


def _need_class_token(model: VisionTransformer, what: str) -> None:
    if model.cls_token is None:
        raise UserError(f"{what} needs a class token, and this model has none.")
