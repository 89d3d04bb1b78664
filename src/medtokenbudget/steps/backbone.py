"""Fetch the backbone's weights."""

from pathlib import Path
from typing import Any

from medtokenbudget.backbone.loading import load_checkpoint
from medtokenbudget.backbone.pinning import check_head, pin_backbone


def run(
    out: Path,
    name: str,
    revision: str | None,
    arguments: dict[str, Any],
    image_size: int,
    keep_head: bool,
    head_classes: list[str] | None,
) -> None:
    model = pin_backbone(out, name, revision, arguments, image_size, load_checkpoint)
    check_head(model, keep_head, head_classes)
