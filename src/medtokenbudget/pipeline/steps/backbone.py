"""Pin a backbone's files in the store, and note its grid, width and colour statistics."""

import json
import shutil
from pathlib import Path

from medtokenbudget.backbone.loading import CHECKPOINT_FILES, find_checkpoint, load_backbone
from medtokenbudget.errors import UserError


def run(out: Path, folder: Path | None, name: str, revision: str | None, image_size: int) -> None:
    checkpoint = find_checkpoint(folder or name, revision)
    for file in CHECKPOINT_FILES:
        if (checkpoint / file).exists():
            shutil.copyfile(checkpoint / file, out / file)
    model = load_backbone(checkpoint, image_size)
    patch_size = model.patch_embed.patch_size[0]
    if image_size % patch_size:
        raise UserError(f"image_size {image_size} is not a multiple of the patch's {patch_size}.")
    shape = {"image_size": image_size, "side": image_size // patch_size, "width": model.embed_dim}
    colours = {name: model.pretrained_cfg[name] for name in ("mean", "std")}  # type: ignore[index]
    (out / "shape.json").write_text(json.dumps(shape | colours))
