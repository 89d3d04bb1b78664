"""A study's own copy of its backbone, with its grid, size, colour statistics and head."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from timm.models import VisionTransformer

from medtokenbudget.backbone.checkpoint import COMMIT, Checkpoint
from medtokenbudget.backbone.finding import find_checkpoint
from medtokenbudget.backbone.own_head import OwnHead
from medtokenbudget.data.files import file_checksum
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


def pin_backbone(
    out: Path,
    name: str,
    revision: str | None,
    arguments: dict[str, Any],
    image_size: int,
    load: Callable[[Checkpoint, int], Any],
) -> Any:
    if arguments.get("img_size", image_size) != image_size:
        raise UserError("backbone_args has another img_size than image_size. Leave it out.")
    found = find_checkpoint(name, revision)
    checkpoint = replace(found, arguments=found.arguments | arguments)
    model = load(checkpoint, image_size)
    shape = {"image_size": image_size}
    if isinstance(model, VisionTransformer):
        shape |= _grid(model, image_size)
    shape |= {name: model.pretrained_cfg[name] for name in ("mean", "std")}

    checkpoint.pin(out)
    (out / "shape.json").write_text(json.dumps(shape))
    (out / "head.json").write_text(json.dumps(asdict(_head(model))))
    checksums = {file.name: file_checksum(file) for file in sorted(out.iterdir())}
    (out / "weights.json").write_text(json.dumps(checksums))  # later jobs depend on this alone
    (out / COMMIT).write_text(json.dumps(found.commit))  # another with the same files is no change
    return model


def _grid(model: VisionTransformer, image_size: int) -> dict[str, int]:
    if model.in_chans != 3:
        raise UserError("A study's images are RGB. Set in_chans: 3 in backbone_args.")
    if image_size % (patch_size := model.patch_embed.feat_ratio()):
        raise UserError(f"image_size {image_size} is not a multiple of the patch's {patch_size}.")
    side = model.patch_embed.grid_size[0]
    return {"side": side, "width": model.embed_dim, "depth": len(model.blocks)}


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
