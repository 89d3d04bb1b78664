"""A study's own copy of its backbone, with its grid, size, colour statistics and head."""

import json
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from timm.models import VisionTransformer

from medtokenbudget.backbone.checkpoint import COMMIT
from medtokenbudget.backbone.finding import find_checkpoint
from medtokenbudget.backbone.loading import load_checkpoint
from medtokenbudget.backbone.own_head import OwnHead
from medtokenbudget.data.files import file_checksum
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


def pin_backbone(
    out: Path, name: str, revision: str | None, arguments: dict[str, Any], image_size: int
) -> VisionTransformer:
    if arguments.get("img_size", image_size) != image_size:
        raise UserError("backbone_args has another img_size than image_size. Leave it out.")
    found = find_checkpoint(name, revision)
    checkpoint = replace(found, arguments=found.arguments | arguments)
    model = load_checkpoint(checkpoint, image_size)
    if model.in_chans != 3:
        raise UserError("A study's images are RGB. Set in_chans: 3 in backbone_args.")
    patch_size = model.patch_embed.feat_ratio()
    if image_size % patch_size:
        raise UserError(f"image_size {image_size} is not a multiple of the patch's {patch_size}.")

    config: dict[str, Any] = model.pretrained_cfg  # type: ignore[assignment]

    checkpoint.pin(out)
    side = model.patch_embed.grid_size[0]
    shape = {"image_size": image_size, "side": side, "width": model.embed_dim}
    shape["depth"] = len(model.blocks)
    (out / "shape.json").write_text(json.dumps(shape | {n: config[n] for n in ("mean", "std")}))
    (out / "head.json").write_text(json.dumps(asdict(_head(model))))
    checksums = {file.name: file_checksum(file) for file in sorted(out.iterdir())}
    (out / "weights.json").write_text(json.dumps(checksums))  # later jobs depend on this alone
    (out / COMMIT).write_text(json.dumps(found.commit))  # another with the same files is no change
    return model


def check_head(model: VisionTransformer, keep_head: bool, head_classes: list[str] | None) -> None:
    """Also says what becomes of the checkpoint's own head."""
    head = _head(model)
    if keep_head:
        head.classes(head_classes)  # so that it fails before the images are read
        if not model.global_pool:
            raise UserError("keep_head needs a head that pools. Set global_pool in backbone_args.")
        log.warning(
            "Note: the checkpoint's own head scores the methods before and inside the backbone. "
            "The results hold only if it was not trained or tuned on this study's test images."
        )
    elif head.outputs:
        log.warning(
            "Note: the checkpoint's own head, of %d outputs, is not used: the study fits its own "
            "classifiers. To measure the model with its head, set keep_head: true.",
            head.outputs,
        )


def _head(model: Any) -> OwnHead:
    return OwnHead.of(model.num_classes, model.pretrained_cfg.get("label_names"))
