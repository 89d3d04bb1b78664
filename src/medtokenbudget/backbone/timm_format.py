"""Building a ViT from weights that are named as timm names them, with its config or without."""

import re
from dataclasses import fields
from typing import Any

import timm
import torch
from timm.layers import PatchEmbed
from timm.models import PretrainedCfg, VisionTransformer
from timm.models._hub import load_model_config_from_path
from timm.models.vision_transformer import checkpoint_filter_fn

from medtokenbudget.backbone.arguments import blaming_arguments, split_arguments
from medtokenbudget.backbone.checkpoint import CONFIG, Checkpoint
from medtokenbudget.backbone.mismatches import (
    PATCH_KERNEL,
    check_image_size,
    check_timm_fit,
    check_unseen,
    fit_head,
    shapes,
)
from medtokenbudget.backbone.weights import Weights, choose_model, leave_out, read_weights
from medtokenbudget.errors import UserError

_VIT_MODULES = ["vision_transformer", "vision_transformer_hybrid", "deit"]
_TRAINING_ONLY = ("decoder_", "masked_embed", "pre_logits.", "n_averaged")
_DESCRIPTIVE = {field.name for field in fields(PretrainedCfg)} - {"source", "file"}


def load_timm_checkpoint(checkpoint: Checkpoint, notes: list[str]) -> VisionTransformer:
    """timm would leave random or resample what does not fit, so the fit is checked first."""
    given, overlay = split_arguments(checkpoint.arguments)
    config, architecture, saved = read_config(checkpoint)
    name = given.pop("architecture", architecture)
    if not name:
        raise UserError(
            f"{checkpoint.weights} comes without timm's config.json, so it needs an architecture, "
            "such as vit_base_patch16_224. Give it to load_backbone, or in a study's backbone_args."
        )
    config = _completed(config | overlay, name, bool(architecture), notes)
    weights, classes = fit_head(_vit_weights(checkpoint, notes), given.get("num_classes"), notes)
    config["num_classes"] = classes
    arguments: dict[str, Any] = saved | given
    arguments |= {"num_classes": classes, "pretrained_model_args": saved}

    def create(**changes: Any) -> Any:
        with blaming_arguments():
            return timm.create_model(name, pretrained_cfg=config, **arguments | changes)

    with torch.device("meta"):  # shapes alone, in no memory
        outline = create(weight_init="skip", device=None)
    if not isinstance(outline, VisionTransformer):
        raise UserError(f"{name} is a {type(outline).__name__}, not a timm VisionTransformer.")
    check_image_size(outline)
    weights = _renamed(weights, outline)
    size = check_timm_fit(shapes(weights), outline, given)
    check_unseen(outline, arguments, checkpoint.settings(), notes)
    kernel = weights.get(PATCH_KERNEL)
    if kernel is not None and kernel.shape != outline.get_parameter(PATCH_KERNEL).shape:
        notes.append(f"The patch embedding, {list(kernel.shape)}, is resampled to the arguments.")
    if not architecture and kernel is not None:  # timm's registry describes other weights
        sides = (size, size) if size else outline.patch_embed.img_size
        channels = kernel.shape[1] if type(outline.patch_embed) is PatchEmbed else 3
        config["input_size"] = (channels, *sides)
        arguments.setdefault("img_size", sides)

    model = create(pretrained=True, pretrained_cfg_overlay={"state_dict": weights})
    del model.pretrained_cfg["state_dict"]
    return model


def is_vit(architecture: str) -> bool:
    return bool(timm.models.is_model_in_modules(str(architecture), _VIT_MODULES))


def read_config(checkpoint: Checkpoint) -> tuple[dict[str, Any], str | None, dict[str, Any]]:
    """Its `pretrained_cfg`, architecture and arguments."""
    if "architecture" not in checkpoint.settings():
        return {}, None, {}
    with blaming_arguments():
        config, name, arguments = load_model_config_from_path(checkpoint.files[CONFIG].parent)
    arguments, _ = split_arguments(arguments or config.get("model_args") or {})
    return {key: value for key, value in config.items() if key in _DESCRIPTIVE}, name, arguments


def _completed(
    config: dict[str, Any], name: str, has_config: bool, notes: list[str]
) -> dict[str, Any]:
    """What `pretrained_cfg` lacks is filled in as timm would."""
    if not is_vit(name):
        raise UserError(f"The architecture {name} is not a timm VisionTransformer.")
    with blaming_arguments():
        registered = timm.models.resolve_pretrained_cfg(name)
    usual = PretrainedCfg(first_conv=registered.first_conv) if has_config else registered
    if not {"mean", "std"} <= config.keys():
        source = "defaults" if has_config else f"values for {name}"
        notes.append(
            f"The checkpoint does not say how images are normalised, so timm's {source} are used: "
            f"mean {usual.mean}, std {usual.std}. If it was trained with others, give mean and std "
            "to load_backbone, or in a study's backbone_args."
        )
    architecture = timm.models.get_arch_name(name)
    return usual.to_dict(remove_source=True) | config | {"architecture": architecture}


def _vit_weights(checkpoint: Checkpoint, notes: list[str]) -> Weights:
    """Those of the ViT, which training may have saved as one part of a larger model."""
    weights = read_weights(checkpoint.weights, notes)
    prefixes = {m[1] for name in weights if (m := re.match(r"(.*\.|)patch_embed\.", name))}
    if not prefixes:
        raise UserError(
            f"The weights in {checkpoint.weights} are not named as a timm ViT's are. If "
            "transformers saved them, give their folder, with its config.json and no architecture."
        )
    prefix = choose_model(sorted(prefixes), notes)
    unused = [
        name
        for name in weights
        if not name.startswith(prefix) or name.removeprefix(prefix).startswith(_TRAINING_ONLY)
    ]
    return {  # DINOv2's training code saves blocks in chunks
        re.sub(r"^blocks\.\d+\.(?=\d)", "blocks.", name.removeprefix(prefix)): tensor
        for name, tensor in leave_out(weights, unused, notes).items()
    }


def _renamed(weights: Weights, outline: VisionTransformer) -> Weights:
    """By timm's own rules for DINOv2's and DeiT's names, with nothing resampled."""
    positions, outline.pos_embed = outline.pos_embed, None
    renamed = checkpoint_filter_fn(dict(weights), outline, adapt_layer_scale=True)
    outline.pos_embed = positions
    return renamed | {
        name: w for name, w in weights.items() if name == PATCH_KERNEL and w.ndim == 4
    }
