"""Reading DINOv2 and ViT checkpoints saved by transformers, without that library."""

import re
from functools import partial
from typing import Any

import torch
from timm.layers import SwiGLUPacked, resample_abs_pos_embed, to_2tuple, to_3tuple
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.backbone.arguments import blaming_arguments, split_arguments
from medtokenbudget.backbone.checkpoint import CONFIG, PREPROCESSOR, Checkpoint
from medtokenbudget.backbone.mismatches import check_fit, check_image_size, fit_head, shapes
from medtokenbudget.backbone.weights import Weights, leave_out, read_weights
from medtokenbudget.errors import UserError

# Patterns, applied in order, each to the result of those before it.
_RENAMES = (
    (r"^(vit|dinov2|dinov2_with_registers)\.", ""),
    ("embeddings.cls_token", "cls_token"),
    ("embeddings.register_tokens", "reg_token"),
    ("embeddings.position_embeddings", "pos_embed"),
    ("embeddings.patch_embeddings.projection", "patch_embed.proj"),
    ("^(encoder.layer|layers)", "blocks"),
    ("attention.(output.dense|o_proj)", "attn.proj"),
    (r"attention.(?:attention.)?([qkv])\w+", r"attn.\1"),
    ("intermediate.dense|mlp.weights_in", "mlp.fc1"),
    ("output.dense|mlp.weights_out|mlp.down_proj", "mlp.fc2"),
    (r"layer_scale(\d).lambda1", r"ls\1.gamma"),
    ("layernorm_before", "norm1"),
    ("layernorm_after", "norm2"),
    ("layernorm", "norm"),
    ("classifier", "head"),
)
_JOINED = {".qkv.": (".q.", ".k.", ".v."), ".fc1.": (".gate_proj.", ".up_proj.")}
_SUPPORTED = {"model_type": ["dinov2", "dinov2_with_registers", "vit"], "hidden_act": ["gelu"]}


class ClassAndMeanPool(nn.Module):
    """What transformers' DINOv2 classifiers read: the class token beside the mean patch token."""

    def __init__(self, prefix: int) -> None:
        super().__init__()
        self.prefix = prefix

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, prefix + N, D] to [B, 2D]. Registers are in neither half."""
        return torch.cat([tokens[:, 0], tokens[:, self.prefix :].mean(1)], dim=1)


def _reset_classifier(
    model: VisionTransformer, num_classes: int, global_pool: str | None = None
) -> None:
    """timm's own would make a head that is half as wide as `ClassAndMeanPool`'s output."""
    VisionTransformer.reset_classifier(model, num_classes, global_pool)
    if model.attn_pool is None:  # naming a pool removes ours
        model.pool_include_prefix, model.head_hidden_size = False, model.embed_dim
    elif num_classes:
        head = nn.Linear(model.head_hidden_size, num_classes)
        model.head = head.to(next(model.parameters())).train(model.training)


def load_transformers_checkpoint(checkpoint: Checkpoint, notes: list[str]) -> VisionTransformer:
    config, (given, overlay) = checkpoint.settings(), split_arguments(checkpoint.arguments)
    for key, values in _SUPPORTED.items():
        if config.get(key) not in values:
            raise UserError(f"Checkpoints with {key} = {config.get(key)} are not supported.")
    weights = _timm_weights(read_weights(checkpoint.weights, notes), notes)
    weights, classes = fit_head(weights, given.get("num_classes"), notes)
    try:
        arguments = _arguments(config, weights) | given
    except KeyError as error:
        raise UserError(f"{checkpoint.files[CONFIG].parent} lacks {error}.") from error
    arguments["num_classes"] = classes
    with blaming_arguments():
        model = VisionTransformer(**arguments)
    check_image_size(model)

    if classes and config["model_type"] != "vit":
        if model.global_pool != "token":
            raise UserError(
                "This checkpoint's classifier pools in its own way. With global_pool, give "
                "num_classes: 0."
            )
        model.attn_pool = ClassAndMeanPool(model.num_prefix_tokens)  # type: ignore[assignment]
        model.pool_include_prefix, model.head_hidden_size = True, 2 * model.embed_dim
        model.reset_classifier = partial(_reset_classifier, model)  # type: ignore[method-assign]
        model.reset_classifier(classes)
    # Unlike timm, transformers resizes these positions without antialiasing. A head knows those.
    antialias = not (classes and config["model_type"] == "dinov2")
    weights |= _positions(weights, config, model, antialias)
    check_fit(shapes(weights), shapes(model.state_dict()))
    model.load_state_dict(weights)

    described = {"input_size": (model.in_chans, *model.patch_embed.img_size)}
    described |= {} if "mean" in overlay else _normalisation(checkpoint)
    model.pretrained_cfg = described | _label_names(config, classes) | overlay  # type: ignore[assignment]
    model.default_cfg = model.pretrained_cfg  # timm's older name
    return model


def _timm_weights(original: Weights, notes: list[str]) -> Weights:
    weights = {}
    for name, tensor in original.items():
        for pattern, new in _RENAMES:
            name = re.sub(pattern, new, name)
        weights[name] = tensor.float()
    for whole, parts in _JOINED.items():
        for name in [name for name in weights if parts[0] in name]:
            if {*(names := [name.replace(parts[0], part) for part in parts])} <= weights.keys():
                weights[name.replace(parts[0], whole)] = torch.cat([*map(weights.pop, names)])
    weights.pop("embeddings.mask_token", None)  # stands for a hidden patch, and none is hidden
    unused = (name for name in weights if name.startswith(("pooler.", "decoder.")))
    return leave_out(weights, unused, notes)


def _arguments(config: dict[str, Any], weights: Weights) -> dict[str, Any]:
    width, gated = config["hidden_size"], {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU}
    return {
        "img_size": config["image_size"],
        "patch_size": config["patch_size"],
        "in_chans": config["num_channels"],
        "embed_dim": width,
        "depth": config["num_hidden_layers"],
        "num_heads": config["num_attention_heads"],
        "mlp_ratio": (len(weights["blocks.0.mlp.fc1.bias"]) + 0.5) / width,  # timm rounds down
        "qkv_bias": "blocks.0.attn.qkv.bias" in weights,
        "init_values": 1.0 if "blocks.0.ls1.gamma" in weights else None,
        "reg_tokens": config.get("num_register_tokens", 0),
        "no_embed_class": "reg_token" in weights,
        "norm_layer": partial(nn.LayerNorm, eps=config["layer_norm_eps"]),
        "weight_init": "skip",
    } | (gated if config.get("use_swiglu_ffn") else {})


def _positions(
    weights: Weights, config: dict[str, Any], model: VisionTransformer, antialias: bool
) -> Weights:
    """For the model's grid. Registers have no position, so timm's class token then has none."""
    own, patches = weights["pos_embed"][:, :1], weights["pos_embed"][:, 1:]
    sizes = zip(to_2tuple(config["image_size"]), to_2tuple(config["patch_size"]), strict=True)
    rows, columns = (image // patch for image, patch in sizes)
    saved = [rows, columns] if rows * columns == patches.shape[1] else None
    grid = list(model.patch_embed.grid_size)
    patches = resample_abs_pos_embed(patches, grid, saved, num_prefix_tokens=0, antialias=antialias)
    if model.no_embed_class:
        return {"cls_token": weights["cls_token"] + own, "pos_embed": patches}
    return {"pos_embed": torch.cat([own, patches], dim=1)}


def _normalisation(checkpoint: Checkpoint) -> dict[str, Any]:
    preprocessor = checkpoint.settings(PREPROCESSOR)
    if not preprocessor.get("do_normalize", True):
        preprocessor |= {"image_mean": [0.0] * 3, "image_std": [1.0] * 3}
    if not {"image_mean", "image_std"} <= preprocessor.keys():
        raise UserError(
            f"The checkpoint has no {PREPROCESSOR} that says how images are normalised. "
            "Give mean and std to load_backbone, or in a study's backbone_args."
        )
    factor = preprocessor.get("rescale_factor", 1 / 255)
    white = round(255 * factor, 6) if preprocessor.get("do_rescale", True) else 255  # ours is 1
    return {
        name: tuple(value / white for value in to_3tuple(preprocessor[f"image_{name}"]))
        for name in ("mean", "std")
    }


def _label_names(config: dict[str, Any], classes: int) -> dict[str, Any]:
    """Without LABEL_0 and the like, which transformers makes up."""
    names = config.get("id2label") or {}
    named = any(name != f"LABEL_{number}" for number, name in names.items())
    return {"label_names": names} if classes and named else {}
