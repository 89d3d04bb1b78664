"""An exported model in each of the runtimes that the frontier compares."""

from pathlib import Path

from medtokenbudget.serving.model import Model, load_model
from medtokenbudget.serving.onnx_file import open_onnx


def open_runtime(model: Path, backbone: Path, converted: Path | None, threads: int) -> Model | None:
    """The ONNX file `converted`, unless it is empty. Without one, torch in fp32."""
    if converted is None:
        return load_model(model, backbone=backbone, trust_code=True, precision="fp32")
    return Model(*open_onnx(converted, threads)) if converted.stat().st_size else None
