"""model.json: all that is needed, beside the weights, to apply an exported model."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from medtokenbudget import migrate
from medtokenbudget.backbone.checkpoint import COMMIT, Checkpoint
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.threshold import Threshold

FORMAT = migrate.MODEL_FORMAT
CARD, WEIGHTS = "model.json", "model.safetensors"
SOURCE = "method.py"  # a user's own method comes with its file
NOTICE = "This is research software, not a medical device. Do not use it to diagnose or treat."


class Backbone(BaseModel):
    name: str
    revision: str | None
    checksums: dict[str, str]  # SHA-256, by file
    arguments: dict[str, Any]  # for timm
    local: bool  # `name` is a path, and never a repository


class Preprocessing(BaseModel):
    image_size: int
    backbone_size: int | None  # where the method shrinks and crops larger images itself
    resize: Literal["whole image, bilinear"] = "whole image, bilinear"
    mean: list[float]  # this and std are the backbone's, recorded for other programs
    std: list[float]
    # The 16-bit values that are black and white. None, if the study had no such images.
    grey_scale: tuple[int, int] | Literal["by depth"] | None
    neighbours: Literal["raster", "grid"]
    attention: Literal["applied", "authors"]


class Card(BaseModel):
    format: int
    notice: str = NOTICE
    method: str  # a registered name, or method.py:Class
    options: dict[str, Any]
    budget: float
    classes: list[str]
    keep_head: bool  # the weights only put the backbone's own logits in the classes' order
    blocks: int | None  # how many of the backbone's run; None for all
    fine_tuned: bool  # the weights replace the backbone's too
    masks: bool  # they taught its pooling
    backbone: Backbone
    preprocessing: Preprocessing
    precision: Literal["fp32", "bf16"]
    trained_on: dict[str, Any]
    temperature: float = Field(1.0, gt=0)  # the logits are divided by it
    threshold: Threshold | None = None

    def in_runtime(self, runtime: str) -> "Card":
        """With the threshold of that runtime."""
        if not self.threshold:
            return self
        if runtime not in self.threshold.by_runtime:
            raise UserError(
                f"The model has no threshold for the runtime {runtime}, since its study could not "
                "convert it to that. logs/convert says why."
            )
        return self.model_copy(update={"threshold": self.threshold.in_runtime(runtime)})


def read_card(folder: Path) -> Card:
    if not folder.exists():
        raise UserError(f"{folder} does not exist.")
    if not (folder / CARD).is_file():
        raise UserError(f"{folder} is no exported model. Give results/<study>/models/<method>.")
    try:
        return Card.model_validate(migrate.card(json.loads((folder / CARD).read_bytes()), folder))
    except UserError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / CARD} is damaged: {error}") from error


def write_card(folder: Path, given: dict[str, Any], data: dict[str, Any], backbone: Path) -> None:
    """Completes the settings `given` from the data's summary and the study's pinned backbone."""
    shape = json.loads((backbone / "shape.json").read_bytes())
    checksums = json.loads((backbone / "weights.json").read_bytes())
    pinned = Checkpoint.at(backbone)
    given["backbone"]["checksums"] = {name: checksums[name] for name in sorted(pinned.files)}
    given["backbone"]["arguments"] = pinned.arguments
    given["backbone"]["revision"] = json.loads((backbone / COMMIT).read_bytes())
    preprocessing = given["preprocessing"]
    preprocessing |= {name: shape[name] for name in ("mean", "std")}
    preprocessing["grey_scale"] = data["grey_scale"]
    preprocessing["backbone_size"] = shape["image_size"] if preprocessing["image_size"] else None
    preprocessing["image_size"] = preprocessing["image_size"] or shape["image_size"]
    given["trained_on"]["origin"] = data["origin"]
    save_card(folder, Card(**given, format=FORMAT, classes=data["classes"]))


def save_card(folder: Path, card: Card) -> None:
    (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
