"""An exported model, computing what the pipeline computed. B images, N patches, C classes."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.backbone.checkpoint import Checkpoint
from medtokenbudget.backbone.classifiers import load_classifier
from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.backbone.finding import find_checkpoint
from medtokenbudget.backbone.loading import keep_blocks, normalise
from medtokenbudget.data.files import file_checksum
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import refuse_unfinished
from medtokenbudget.methods.base import Method
from medtokenbudget.methods.budgets import token_count
from medtokenbudget.methods.loading import resolve
from medtokenbudget.methods.observation import build, observe
from medtokenbudget.methods.registry import METHODS, method_spec
from medtokenbudget.methods.spec import Spec
from medtokenbudget.networks.base import Design
from medtokenbudget.networks.registry import build_network
from medtokenbudget.runtime import Compute, seeded
from medtokenbudget.serving.card import SOURCE, WEIGHTS, Card, read_card
from medtokenbudget.training.classifier import Classifier, Head


class Predictor(nn.Module):
    """From uint8 images [B, H, W, 3]: probabilities [B, C] and, if there is one, a trace [B, N]."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone, self.temperature = backbone, 1.0
        self._one_caller = Lock()  # a pass keeps what its hooks saw, and already uses every core

    def answer(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        """Before calibration."""
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        probabilities, owners = self.answer(pixels)
        if self.temperature != 1:
            powers = probabilities ** (1 / self.temperature)
            probabilities = powers / powers.sum(-1, keepdim=True)
        return probabilities, owners

    def run(self, pixels: NDArray[np.uint8]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        with self._one_caller, torch.no_grad(), torch.autocast("cpu", enabled=False):
            probabilities, owners = self(torch.tensor(pixels))
        return probabilities.numpy(), None if owners is None else owners.numpy()


def finished_card(folder: Path) -> Card:
    """A run that was stopped may have left a model without a card, or with another's."""
    refuse_unfinished(folder.resolve().parent.parent)
    return read_card(folder)


def load_predictor(
    folder: Path, card: Card, backbone: Path | None = None, trust_code: bool = False
) -> Predictor:
    """On the CPU, in the card's precision."""
    spec = _spec(folder, card.method, trust_code)
    size = card.preprocessing.backbone_size or card.preprocessing.image_size
    assemble = _AfterBackbone if spec.after else _FineTuned if card.fine_tuned else _WithBackbone
    with seeded("loading"):  # building layers draws numbers, and the caller's must not move
        model = load_classifier(_checkpoint(folder, card, backbone), size)
        try:
            predictor = assemble(model, spec, load_file(folder / WEIGHTS), card)
        except (SafetensorError, RuntimeError, KeyError) as error:
            raise UserError(f"{folder / WEIGHTS} is damaged or of another model.") from error
    predictor.temperature = card.temperature
    return predictor.eval().requires_grad_(False)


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
    with suppress(UserError):  # weights that are already here need no network
        return _pinned(place, card, cached=True)
    return _pinned(place, card, cached=False)


def _pinned(place: str | Path, card: Card, cached: bool) -> Checkpoint:
    wanted = card.backbone
    try:
        found = find_checkpoint(place, wanted.revision, cached).files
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


class _AfterBackbone(Predictor):
    def __init__(
        self, backbone: VisionTransformer, spec: Spec, saved: dict[str, Tensor], card: Card
    ) -> None:
        compute, width = Compute("cpu", card.precision), backbone.embed_dim
        signals = card.preprocessing.neighbours, card.preprocessing.attention
        extractor = Extractor(backbone, compute, *signals)
        super().__init__(extractor.model)
        self.compute, self.extractor = compute, extractor
        self.count = token_count(card.budget, backbone.patch_embed.num_patches)
        method = resolve(spec.target, Method)(width, **card.options)
        self.classifier = Classifier(method, Head(width, len(card.classes)))
        self.classifier.load_state_dict(saved)

    def answer(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        features, generator = self.extractor(pixels), torch.Generator()
        # The model was trained on tokens that had been stored in half precision.
        stored = {"tokens": features.tokens.half().float()}
        stored["class_token"] = features.class_token.half().float()
        patches, lesion = features.tokens.shape[1], torch.zeros_like(features.norm)
        stored |= {"lesion": lesion, "has_mask": lesion.any(1)}  # as for any test image
        method, head = self.classifier.method, self.classifier.head
        with self.compute.autocast():
            reduced = method.reduce(replace(features, **stored), [self.count], generator)
        probabilities = head(reduced.pooled[:, 0].float(), generator).softmax(-1)
        if reduced.kept is None:
            return probabilities, None
        return probabilities, torch.arange(patches).where(reduced.kept[:, 0], -1)


class _WithBackbone(Predictor):
    def __init__(
        self, backbone: VisionTransformer, spec: Spec, saved: dict[str, Tensor], card: Card
    ) -> None:
        super().__init__(keep_blocks(backbone, card.blocks))
        self.dtype, self.keep_head = Compute("cpu", card.precision).dtype, card.keep_head
        learned = saved if spec.masks or spec.looks else None
        self.fast = build(backbone, spec.target, card.budget, card.options, learned).to(self.dtype)
        self.weight, self.bias = nn.Buffer(saved["weight"]), nn.Buffer(saved["bias"])

    def answer(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        seen = observe(self.fast, normalise(pixels, self.backbone).to(self.dtype))
        read = seen.output if self.keep_head else seen.pooled.half().float()
        assert read is not None
        return (read @ self.weight.T + self.bias).softmax(-1), seen.owners


class _FineTuned(Predictor):
    def __init__(self, backbone: Any, spec: Spec, saved: dict[str, Tensor], card: Card) -> None:
        super().__init__(backbone)
        shape = card.masks, spec.target, card.budget, card.options, card.blocks
        design = Design(len(card.classes), card.preprocessing.image_size, *shape)
        self.network, self.in_bf16 = build_network(backbone, design), card.precision == "bf16"
        self.network.load(saved)

    def answer(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=self.in_bf16):
            logits, picture, _ = self.network(pixels)
        return logits.softmax(-1), picture
