"""`accelerate`: its arguments and defaults."""

from collections.abc import Iterable

from timm.layers import Attention
from timm.models import VisionTransformer
from timm.models.vision_transformer import Block

from medtokenbudget.errors import UserError
from medtokenbudget.merging.base import Accelerated
from medtokenbudget.merging.models import Downscaling, Dropping, Merging
from medtokenbudget.methods import ACCELERATORS, EARLY, MERGERS

SPATIAL_TOME = {"sigma": 0.2, "spatial_weight": 0.2, "attention_weight": 0.0, "attention_from": 0.0}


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
    attention_from: float | None = None,
) -> Accelerated:
    """A module that runs `model` on fewer tokens, sharing its weights and leaving it untouched.

    `method` is `tome`, `spatial_tome`, `topk`, `evit` or `downscale`. `keep` is the share of patch
    tokens left at the end. The two merging methods take `r`, the merges per block, in its place,
    and `blocks`, those that merge. The last four arguments are `spatial_tome`'s priors.
    """
    given = (sigma, spatial_weight, attention_weight, attention_from)
    priors = {k: value for k, value in zip(SPATIAL_TOME, given, strict=True) if value is not None}
    merges = method in MERGERS
    if method == EARLY:
        raise UserError(
            f"{EARLY} has trained weights, so it comes from a study: give "
            f"results/<study>/models/{EARLY} to `mtb predict`."
        )
    if method not in ACCELERATORS:
        raise UserError(f"{method!r} is not one of {', '.join(ACCELERATORS)}.")
    if priors and method != "spatial_tome":
        raise UserError(f"{method} takes no {' or '.join(priors)}; spatial_tome does.")
    if not merges and (r is not None or blocks is not None):
        raise UserError(f"{method} takes keep, and neither r nor blocks.")
    if (keep is None) == (r is None):
        raise UserError("Give either keep or r." if merges else f"{method} needs keep.")
    if keep is not None and not 0 < keep <= 1:
        raise UserError(f"keep must be above 0 and at most 1, not {keep}.")
    if r is not None and not (r >= 0 and r % 1 == 0):
        raise UserError(f"r must be a whole number, 0 or more, not {r}.")

    _refuse_hooks(model)
    if merges:
        defaults = SPATIAL_TOME if method == "spatial_tome" else {}
        return Merging(model, keep, int(r or 0), blocks, **defaults | priors)
    assert keep is not None
    if method == "downscale":
        return Downscaling(model, keep)
    return Dropping(model, keep, fuse=method == "evit")


def _refuse_hooks(model: VisionTransformer) -> None:
    """On the modules whose parts are called directly."""
    for name, module in model.named_modules():
        skipped = name in ("", "blocks") or isinstance(module, Block | Attention)
        if skipped and (module._forward_hooks or module._forward_pre_hooks):
            raise UserError(f"A forward hook on {name or 'the model'} would not fire. Remove it.")
