"""timm's arguments as Python or YAML gives them, made ready for timm."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import timm
from timm.layers import get_act_layer, get_norm_layer
from torch import nn

from medtokenbudget.errors import UserError

# With these, timm would read other weights than ours, or only some of them.
_REFUSED = ("checkpoint_path", "cache_dir", "pretrained_cfg", "pretrained_strict", "pretrained")
_SOURCES = ("url", "file", "state_dict", "hf_hub_id", "hf_hub_filename", "source")
_LIBRARIES = {"timm.layers": timm.layers, "torch.nn": nn, "nn": nn}
_TIMM_NAMES: dict[str, Callable[[str], Any]] = {"act": get_act_layer, "norm": get_norm_layer}


def split_arguments(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that build the model, and those that belong in its `pretrained_cfg`."""
    arguments = {name: _value(name, value) for name, value in given.items() if value is not None}
    if arguments.get("pretrained") is True:
        del arguments["pretrained"]
    if "model_name" in arguments:  # as model cards write it
        arguments["architecture"] = arguments.pop("model_name")
    overlay = dict(arguments.pop("pretrained_cfg_overlay", {}))
    if refused := [name for name in _REFUSED if name in arguments] + [*overlay.keys() & _SOURCES]:
        raise UserError(f"Leave out {refused[0]}: the backbone's name alone says what is loaded.")
    overlay |= {name: arguments.pop(name) for name in ("mean", "std") if name in arguments}
    if ("mean" in overlay) != ("std" in overlay):
        raise UserError("Give both mean and std, or neither.")
    if "mean" in overlay:
        overlay |= _colours(overlay["mean"], overlay["std"], arguments.get("in_chans", 3))
    return arguments, overlay


@contextmanager
def blaming_arguments() -> Iterator[None]:
    """timm checks few of its arguments, so a wrong one fails somewhere inside it."""
    try:
        yield
    except Exception as error:
        raise UserError(f"timm cannot build this ViT from its arguments: {error!r}") from error


def _value(name: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if name.endswith(("_layer", "_fn")):
        return _layer(name, value)
    return float(value) if re.fullmatch(r"[\d.]+e[-+]?\d+", value) else value  # YAML's 1e-5 is text


def _layer(argument: str, name: str) -> Any:
    """Looked up among the layers of timm and torch. Nothing is imported."""
    kind = argument.split("_")[-2]
    if kind == "attn" and name.islower():  # timm's own short names
        return name
    with suppress(KeyError):
        return _TIMM_NAMES[kind](name)
    library, _, last = name.rpartition(".")
    anywhere = [timm.layers, timm.models.vision_transformer, nn]
    for place in [_LIBRARIES.get(library)] if library else anywhere:
        layer = getattr(place, last, None)
        built = getattr(layer, "func", layer)  # SwiGLUPacked is a partial
        if isinstance(built, type) and issubclass(built, nn.Module):
            return layer
    raise UserError(f"{argument}: {name!r} is no layer of timm.layers or torch.nn.")


def _colours(mean: Any, std: Any, channels: int) -> dict[str, tuple[float, ...]]:
    with suppress(ValueError, TypeError):
        mean, std = (np.broadcast_to(np.array(own, float), channels) for own in (mean, std))
        if (abs(mean) <= 1).all() and ((std > 0) & np.isfinite(std)).all():
            return {"mean": tuple(mean.tolist()), "std": tuple(std.tolist())}
    raise UserError(
        f"mean and std are each one number or {channels}, for pixels from 0 to 1. std is above 0."
    )
