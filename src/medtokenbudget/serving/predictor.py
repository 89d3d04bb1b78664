"""An exported model, computing what the pipeline computed. B images, N patches, C classes."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.backbone.loading import find_checkpoint, load_backbone
from medtokenbudget.backbone.pixels import normalise
from medtokenbudget.data.files import file_checksum
from medtokenbudget.errors import UserError
from medtokenbudget.merging.base import observe
from medtokenbudget.methods import BUILT_IN, EARLY, INSIDE, METHODS, VANILLA
from medtokenbudget.pipeline.importing import resolve
from medtokenbudget.routing.classifier import Classifier, Head
from medtokenbudget.routing.schedules import token_count
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.card import WEIGHTS, Card

# From uint8 images [B, H, W, 3]: probabilities [B, C] and, if the method has one, a trace [B, N].
Predictor = Callable[[Tensor], tuple[Tensor, Tensor | None]]


def load_predictor(folder: Path, card: Card, backbone: Path | None = None) -> Predictor:
    """On the CPU, in the precision that the model was made in."""
    if card.method not in BUILT_IN:
        raise UserError(f"This medtokenbudget has no method named {card.method}.")
    compute = Compute("cpu", card.precision)
    compute.activate()
    model = load_backbone(_checkpoint(folder, card, backbone), card.preprocessing.image_size)
    build = _after_backbone if card.method in METHODS else _inside_backbone
    try:
        return torch.no_grad()(build(model, folder / WEIGHTS, card, compute))
    except (SafetensorError, RuntimeError, KeyError) as error:
        raise UserError(f"{folder / WEIGHTS} is damaged or of another model.") from error


def _checkpoint(folder: Path, card: Card, given: Path | None) -> Path:
    wanted = card.backbone
    in_study = (folder / "../../../.." / Path(wanted.name).expanduser()).resolve()
    name = given or (in_study if in_study.is_dir() else wanted.name)
    try:
        found = find_checkpoint(name, wanted.revision)
    except UserError as error:
        raise UserError(f"{error}\nName the backbone's folder with --backbone.") from error
    for name, checksum in wanted.checksums.items():
        if file_checksum(found / name) != checksum:
            raise UserError(f"{found / name} is not the backbone that the model was made with.")
    return found


def _after_backbone(
    backbone: VisionTransformer, weights: Path, card: Card, compute: Compute
) -> Predictor:
    extractor, width = (
        Extractor(backbone, compute, card.preprocessing.neighbours),
        backbone.embed_dim,
    )
    method = resolve(METHODS[card.method].target)(width, **card.options)
    model = Classifier(method, Head(width, len(card.classes))).eval()
    model.load_state_dict(load_file(weights))

    def predict(pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        features, generator = extractor(pixels), torch.Generator()
        # The model was trained on tokens that had been stored in half precision.
        stored = {
            name: getattr(features, name).half().float() for name in ("tokens", "class_token")
        }
        patches = features.tokens.shape[1]
        with compute.autocast():
            counts = [token_count(card.budget, patches)]
            reduced = model.method.reduce(replace(features, **stored), counts, generator)
        probabilities = model.head(reduced.pooled[:, 0].float(), generator).softmax(-1)
        if reduced.kept is None:
            return probabilities, None
        return probabilities, torch.arange(patches).where(reduced.kept[:, 0], -1)

    return predict


def _inside_backbone(
    backbone: VisionTransformer, weights: Path, card: Card, compute: Compute
) -> Predictor:
    options = {"scorer": weights} if card.method == EARLY else card.options
    fast = resolve(INSIDE.get(card.method, VANILLA).target)(backbone, card.budget, **options)
    fast.to(compute.dtype)
    weight, bias = itemgetter("weight", "bias")(load_file(weights))

    def predict(pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        seen = observe(fast, normalise(pixels, backbone).to(compute.dtype))
        return (seen.pooled.half().float() @ weight.T + bias).softmax(-1), seen.owners

    return predict
