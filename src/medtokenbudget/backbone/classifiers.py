"""Loading any timm classifier, where `loading` takes only ViTs."""

from typing import Any

import timm

from medtokenbudget.backbone.checkpoint import Checkpoint
from medtokenbudget.backbone.loading import load_checkpoint
from medtokenbudget.backbone.timm_format import is_vit, read_config
from medtokenbudget.backbone.weights import read_weights
from medtokenbudget.errors import UserError


def load_classifier(checkpoint: Checkpoint, image_size: int) -> Any:
    """In evaluation mode. Any but a ViT comes without its last layer."""
    config, name, arguments = read_config(checkpoint)
    if not (name := checkpoint.arguments.get("architecture", name)) or is_vit(name):
        return load_checkpoint(checkpoint, image_size)
    try:
        config = timm.models.resolve_pretrained_cfg(name).to_dict(remove_source=True) | config
        if config["fixed_input_size"]:
            arguments["img_size"] = image_size
        weights = {"state_dict": read_weights(checkpoint.weights, notes=[])}
        arguments |= {"pretrained_cfg": config, "pretrained_cfg_overlay": weights, "num_classes": 0}
        model: Any = timm.create_model(name, pretrained=True, **arguments)
    except Exception as error:  # timm checks little, so a misfit fails anywhere inside it
        raise UserError(f"timm cannot load {name} at {image_size} pixels: {error}") from error
    del model.pretrained_cfg["state_dict"]
    return model.eval()
