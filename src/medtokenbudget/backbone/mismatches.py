"""Checking that weights fit a ViT exactly, and naming those that do not."""

import math
from typing import Any

import torch
from timm.layers import GluMlp, PatchEmbed, SwiGLU
from timm.models import VisionTransformer
from timm.models._input import get_pretrained_grid_size
from torch import nn

from medtokenbudget.backbone.weights import Weights
from medtokenbudget.errors import UserError

PATCH_KERNEL = "patch_embed.proj.weight"
_HEADS = ("head.", "head_dist.")
_PREFIX_TOKENS = ("cls_token", "dist_token", "reg_token")
_ADVICE = (
    "Give timm's arguments as they were in training, to load_backbone or as a study's "
    "backbone_args. A published model's card lists them."
)
Shapes = dict[str, tuple[int, ...]]


def shapes(weights: Weights) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in weights.items()}


def fit_head(weights: Weights, classes: int | None, notes: list[str]) -> tuple[Weights, int]:
    """The weights, and the outputs of their head. `classes` may ask for that head, or for none."""
    outputs = len(weights.get("head.weight", ()))
    if classes == 0:
        headless = {name: w for name, w in weights.items() if not name.startswith(_HEADS)}
        if len(headless) < len(weights):
            notes.append(
                "num_classes is 0, so the checkpoint's head, which keep_head needs, is left out."
            )
        return headless, 0
    if classes not in (None, outputs):
        raise UserError(
            f"num_classes is {classes}, but the checkpoint has weights for {outputs}, so the head "
            "would be random. Leave num_classes out; model.reset_classifier gives a new head."
        )
    if outputs and "head.bias" not in weights:  # timm's head always has one
        return weights | {"head.bias": torch.zeros(outputs)}, outputs
    return weights, outputs


def check_image_size(model: VisionTransformer) -> None:
    if min(model.patch_embed.grid_size) < 1:
        size, patch = min(model.patch_embed.img_size), max(model.patch_embed.patch_size)
        raise UserError(f"The image size, {size}, is below the backbone's patch size, {patch}.")


def check_fit(found: Shapes, wanted: Shapes) -> None:
    faults = {
        "The checkpoint lacks": [name for name in wanted if name not in found],
        "The model has no place for": [name for name in found if name not in wanted],
        "Shapes differ for": [
            f"{name} ({list(shape)}, not {list(wanted[name])})"
            for name, shape in found.items()
            if wanted.get(name, shape) != shape
        ],
    }
    lines = [f"{fault} {_some(names)}." for fault, names in faults.items() if names]
    if lines:
        raise UserError("\n  ".join(["The weights do not fit the model.", *lines, _ADVICE]))


def check_timm_fit(found: Shapes, outline: VisionTransformer, given: dict[str, Any]) -> int | None:
    """If the position embeddings are for another size than the outline's, that size."""
    wanted, size = shapes(outline.state_dict()), None
    kernel = found.get(PATCH_KERNEL, ())
    if len(kernel) == 4 and PATCH_KERNEL in wanted:  # timm adapts it, which must be asked for
        width, channels, *patch = wanted[PATCH_KERNEL]
        channels = kernel[1] if "in_chans" in given else channels
        wanted[PATCH_KERNEL] = (width, channels, *(kernel[2:] if "patch_size" in given else patch))
    if "pos_embed" in found.keys() & wanted.keys() and found["pos_embed"] != wanted["pos_embed"]:
        positions = found["pos_embed"][1]
        prefix = sum(found[name][1] for name in _PREFIX_TOKENS if name in found)
        patches = positions if outline.no_embed_class else positions - prefix
        saved_grid = get_pretrained_grid_size(outline, torch.empty(kernel, device="meta"), patches)
        if saved_grid or (patches > 0 and math.isqrt(patches) ** 2 == patches):
            wanted["pos_embed"] = (1, positions, outline.embed_dim)
            if type(outline.patch_embed) is PatchEmbed and kernel:
                size = math.isqrt(patches) * kernel[-1]
    check_fit(found, wanted)
    return size


def check_unseen(
    outline: VisionTransformer, arguments: dict[str, Any], stated: dict[str, Any], notes: list[str]
) -> None:
    """Slips that change the output and no weight's shape. `stated` is config.json."""
    mlp = getattr(outline.blocks[0], "mlp", None)  # parallel blocks have none
    unstated = "mlp_layer" in arguments and "act_layer" not in arguments
    if unstated and isinstance(mlp, GluMlp | SwiGLU) and not isinstance(mlp.act, nn.SiLU):
        raise UserError("With a gated mlp_layer, give act_layer too. For SwiGLU it is silu.")
    if "embed_dim" in arguments and "num_heads" not in arguments:
        notes.append("embed_dim is given without num_heads, so the architecture's own is used.")
    pool = stated.get("global_pool", outline.global_pool)
    if pool != outline.global_pool and "global_pool" not in arguments:
        notes.append(
            f"timm pools by {outline.global_pool!r} and ignores the {pool!r} in config.json. "
            "Give global_pool to choose."
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
