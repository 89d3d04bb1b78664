"""Convert a model to ONNX."""

import logging
from pathlib import Path

from medtokenbudget.errors import UserError
from medtokenbudget.folders import Folder
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.onnx_export import export_onnx
from medtokenbudget.serving.onnx_graph import NothingToQuantise

log = logging.getLogger(__name__)

FILE = "model.onnx"


def run(out: Path, model: Path, backbone: Folder, int8: bool) -> None:
    """A model that ONNX cannot hold gets an empty file, and stays on the frontier in torch."""
    Compute().activate()
    (out / FILE).unlink(missing_ok=True)  # of an attempt that was killed
    try:
        export_onnx(model, out / FILE, int8, backbone=backbone, trust_code=True)
    except UserError as error:
        level = logging.DEBUG if isinstance(error, NothingToQuantise) else logging.WARNING
        log.log(level, "Warning: %s", error)
        (out / FILE).touch()
