"""`accelerate`: its arguments and defaults."""

from collections.abc import Iterable
from typing import Any

from timm.models import VisionTransformer

from medtokenbudget.errors import UserError
from medtokenbudget.methods.accelerated import Accelerated
from medtokenbudget.methods.base import Reducer
from medtokenbudget.methods.blocks import check_parts
from medtokenbudget.methods.loading import resolve
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.methods.registry import ACCELERATORS, METHODS

DEFAULT_PRIORS = {"sigma": 0.2, "spatial_weight": 0.2, "attention_weight": 0, "attention_from": 0}


def accelerate(
    model: VisionTransformer,
    method: str | type[Reducer],
    *,
    keep: float | None = None,
    r: int | Iterable[int] | None = None,
    blocks: Iterable[int] | None = None,
    sigma: float | None = None,
    spatial_weight: float | None = None,
    attention_weight: float | None = None,
    attention_from: float | None = None,
) -> Accelerated:
    """A module that runs `model` on fewer tokens, sharing its weights and leaving it untouched.

    `method` is `tome`, `spatial_tome`, `topk`, `evit`, `downscale`, or a class of your own that
    derives from `Before` or `Inside`. `keep` is the share of patch tokens left at the end. The two
    merging methods take `r`, the merges per block, in its place, and `blocks`, those that merge.
    `r` can be a list, with a number for each of those. The last four arguments are
    `spatial_tome`'s priors.
    """
    values = (r, blocks, sigma, spatial_weight, attention_weight, attention_from)
    given = zip(("r", "blocks", *PRIORS), values, strict=True)
    options = {name: value for name, value in given if value is not None}
    reducer, defaults = _find(method)
    name = getattr(method, "__name__", method)
    if priors := [option for option in options if option in PRIORS and option not in defaults]:
        takers = [other for other in ACCELERATORS if METHODS[other].priors]
        raise UserError(f"{name} takes no {' or '.join(priors)}; {' or '.join(takers)} does.")
    if options.keys() - defaults:
        raise UserError(f"{name} takes keep, and neither r nor blocks.")
    if (keep is None) == (r is None):
        raise UserError("Give either keep or r." if "r" in defaults else f"{name} needs keep.")

    check_parts(model)  # before the method looks at them
    fast = Accelerated(model, reducer(model, **defaults | options), 1.0)
    if keep is not None:
        fast.keep = keep
    return fast


def _find(method: str | type[Reducer]) -> tuple[type[Reducer], dict[str, Any]]:
    """The class, and the arguments that it takes, with their defaults."""
    if isinstance(method, type):
        if not issubclass(method, Reducer):
            raise UserError(f"{method.__name__} must derive from Before or Inside to save work.")
        return method, {}
    spec = METHODS.get(method)
    if spec and (spec.has_scorer or spec.looks):
        raise UserError(
            f"{method} has trained weights, so it comes from a study: give "
            f"results/<study>/models/{method} to `mtb predict`."
        )
    if spec is None or spec.accelerate is None:
        raise UserError(f"{method!r} is not one of {', '.join(ACCELERATORS)}.")
    priors = DEFAULT_PRIORS if spec.priors else {}
    return resolve(spec.target, Reducer), dict.fromkeys(spec.accelerate) | spec.options | priors
