"""Cutting Vision Transformer tokens in medical images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medtokenbudget.backbone.loading import load_backbone
    from medtokenbudget.methods.accelerate import accelerate

__all__ = ["accelerate", "load_backbone"]
_MODULES = {"accelerate": "methods.accelerate", "load_backbone": "backbone.loading"}


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that help, dry runs and table steps never import torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
