"""Cutting Vision Transformer tokens in medical images."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medtokenbudget.backbone.loading import load_backbone
    from medtokenbudget.methods.accelerate import accelerate
    from medtokenbudget.serving.model import load_model

# ONNX Runtime reads this when it is imported, and would otherwise report to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["accelerate", "load_backbone", "load_model"]
_MODULES = {
    "accelerate": "methods.accelerate",
    "load_backbone": "backbone.loading",
    "load_model": "serving.model",
}


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that help, dry runs and table steps never import torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
