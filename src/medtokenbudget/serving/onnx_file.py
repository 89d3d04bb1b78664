"""What an ONNX file of ours records about itself, and running it."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime

from medtokenbudget import migrate
from medtokenbudget.errors import UserError
from medtokenbudget.serving.card import Card

if TYPE_CHECKING:
    from medtokenbudget.serving.model import Run

INPUT, OUTPUT = "pixels", "probabilities"


def metadata(card: Card, int8: bool) -> dict[str, str]:
    """Each value is JSON."""
    fields = card.in_runtime("int8" if int8 else "onnx").model_dump(mode="json")
    entries = {
        name: fields.pop(name) for name in ("classes", "preprocessing", "notice", "threshold")
    }
    if card.backbone.local:  # the file travels, and a path would tell of its maker's machine
        fields["backbone"]["name"] = Path(card.backbone.name).name
    entries |= {"format": migrate.ONNX_FORMAT, "weights": "int8" if int8 else "fp32"}
    entries["model"] = fields
    return {name: json.dumps(value) for name, value in entries.items()}


def open_session(graph: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Left to choose, ONNX Runtime puts a thread on each of the machine's cores, allowed or not.
    options.intra_op_num_threads = threads or len(os.sched_getaffinity(0))
    # Idle threads would keep their cores busy, and slow whatever the caller runs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def open_onnx(path: Path, threads: int = 0) -> tuple[Card, "Run"]:
    """By default on every core that this process may use."""
    try:
        session = open_session(path, threads)
    except Exception as error:  # onnxruntime's errors have no narrower base in common
        raise UserError(
            f"{path} is neither an exported model's folder nor a whole ONNX file."
        ) from error
    recorded = session.get_modelmeta().custom_metadata_map
    if not {"format", "model"} <= set(recorded):
        raise UserError(f"{path} was not made by `mtb export`, so its classes are not known.")
    card = Card.model_validate(migrate.onnx_card(recorded, path))
    return card, lambda pixels: (session.run([OUTPUT], {INPUT: pixels})[0], None)
