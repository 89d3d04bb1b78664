"""Fetch a candidate's backbone."""

from pathlib import Path
from typing import Any

from medtokenbudget.backbone.classifiers import load_classifier
from medtokenbudget.backbone.pinning import pin_backbone
from medtokenbudget.networks.base import Design
from medtokenbudget.networks.registry import build_network


def run(
    out: Path, name: str, revision: str | None, arguments: dict[str, Any], design: Design
) -> None:
    """A design that does not suit it fails here, before the images are read."""
    size = design.image_size
    build_network(pin_backbone(out, name, revision, arguments, size, load_classifier), design)
