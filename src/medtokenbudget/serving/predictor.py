"""An exported model, computing what the pipeline computed. B images, N patches, C classes."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.backbone.checkpoint import Checkpoint
from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.backbone.finding import find_checkpoint
from medtokenbudget.backbone.loading import load_checkpoint, normalise
from medtokenbudget.data.files import file_checksum
from medtokenbudget.errors import UserError
from medtokenbudget.methods.base import Method
from medtokenbudget.methods.budgets import token_count
from medtokenbudget.methods.loading import resolve
from medtokenbudget.methods.observation import build, observe
from medtokenbudget.methods.registry import METHODS, method_spec
from medtokenbudget.methods.spec import Spec
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.card import SOURCE, WEIGHTS, Card
from medtokenbudget.training.classifier import Classifier, Head

# From uint8 images [B, H, W, 3]: probabilities [B, C] and, if the method has one, a trace [B, N].
Predictor = Callable[[Tensor], tuple[Tensor, Tensor | None]]


def load_predictor(
    folder: Path, card: Card, backbone: Path | None = None, trust_code: bool = False
) -> Predictor:
    """On the CPU, in the precision that the model was made in."""
    spec = _spec(folder, card.method, trust_code)
    compute = Compute("cpu", card.precision)
    compute.activate()
    size = card.preprocessing.backbone_size or card.preprocessing.image_size
    model = load_checkpoint(_checkpoint(folder, card, backbone), size)
    assemble = _after_backbone if spec.after else _with_backbone
    try:
        return torch.no_grad()(assemble(model, spec, folder / WEIGHTS, card, compute))
    except (SafetensorError, RuntimeError, KeyError) as error:
        raise UserError(f"{folder / WEIGHTS} is damaged or of another model.") from error


def _spec(folder: Path, method: str, trust_code: bool) -> Spec:
    if method in METHODS:
        return METHODS[method]
    if not re.fullmatch(rf"{re.escape(SOURCE)}:\w+", method):
        raise UserError(f"This medtokenbudget has no method named {method}.")
    if not trust_code:
        raise UserError(
            f"This model runs the Python in {folder / SOURCE}. If you trust it, add --trust-code."
        )
    return method_spec(f"{folder}/{method}")


def _checkpoint(folder: Path, card: Card, given: Path | None) -> Checkpoint:
    """The files that the card lists, read as it says, whatever else lies beside them."""
    wanted = card.backbone
    in_study = (folder / "../../../..").resolve() / Path(wanted.name).expanduser()
    elsewhere = Path(wanted.name) if wanted.local else wanted.name
    place = given or (in_study if in_study.exists() else elsewhere)
    try:
        found = find_checkpoint(place, wanted.revision).files
    except UserError as error:
        raise UserError(f"{error}\nName the backbone's file or folder with --backbone.") from error
    for name, checksum in wanted.checksums.items():
        if name not in found or file_checksum(found[name]) != checksum:
            raise UserError(
                f"{place} is not the backbone that the model was made with: {name} differs."
            )
    colours = card.preprocessing.model_dump(include={"mean", "std"})
    files = {name: found[name] for name in wanted.checksums} or found
    return Checkpoint(files, wanted.arguments | colours, pinned=True)


def _after_backbone(
    backbone: VisionTransformer, spec: Spec, weights: Path, card: Card, compute: Compute
) -> Predictor:
    signals = card.preprocessing.neighbours, card.preprocessing.attention
    extractor = Extractor(backbone, compute, *signals)
    width = backbone.embed_dim
    method = resolve(spec.target, Method)(width, **card.options)
    model = Classifier(method, Head(width, len(card.classes))).eval()
    model.load_state_dict(load_file(weights))

    def predict(pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        features, generator = extractor(pixels), torch.Generator()
        # The model was trained on tokens that had been stored in half precision.
        stored = {"tokens": features.tokens.half().float()}
        stored["class_token"] = features.class_token.half().float()
        patches, lesion = features.tokens.shape[1], torch.zeros_like(features.norm)
        stored |= {"lesion": lesion, "has_mask": lesion.any(1)}  # as for any test image
        with compute.autocast():
            counts = [token_count(card.budget, patches)]
            reduced = model.method.reduce(replace(features, **stored), counts, generator)
        probabilities = model.head(reduced.pooled[:, 0].float(), generator).softmax(-1)
        if reduced.kept is None:
            return probabilities, None
        return probabilities, torch.arange(patches).where(reduced.kept[:, 0], -1)

    return predict


def _with_backbone(
    backbone: VisionTransformer, spec: Spec, weights: Path, card: Card, compute: Compute
) -> Predictor:
    saved = load_file(weights)
    learned = saved if spec.masks or spec.looks else None
    fast = build(backbone, spec.target, card.budget, card.options, learned).to(compute.dtype)
    weight, bias = saved["weight"], saved["bias"]

    def predict(pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        seen = observe(fast, normalise(pixels, backbone).to(compute.dtype))
        read = seen.output if card.keep_head else seen.pooled.half().float()
        assert read is not None
        return (read @ weight.T + bias).softmax(-1), seen.owners

    return predict
