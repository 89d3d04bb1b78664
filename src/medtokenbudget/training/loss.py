"""The cross-entropy that every classifier is trained and chosen by. B images, C classes."""

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from medtokenbudget.data.manifest.targets import Targets


class ClassLoss:
    """Each class weighs its number of training images to the power of minus `weighting`.

    Weights alone would teach a model that rare classes are common. So their logarithm is added
    to the logits here, and the model's own logits keep the data's priors.
    """

    def __init__(self, targets: Targets, weighting: float) -> None:
        labels = torch.from_numpy(targets.labels[targets.train])
        counts = labels.bincount(minlength=targets.class_count).clamp_min(1)
        weights = counts.float() ** -weighting
        self._weights = weights / weights[labels].mean() if weighting else None
        self._chances = weights[labels]

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The weighted mean, from [B, C] and [B]."""
        labels = labels.to(logits.device, non_blocking=True)
        if self._weights is None:
            return F.cross_entropy(logits, labels)
        self._weights = weights = self._weights.to(logits.device)
        # Not over each batch's own sum of weights, which would flatten them in small batches.
        return F.cross_entropy(logits + weights.log(), labels, weights, reduction="none").mean()

    def draw(self, images: int, generator: Generator) -> Tensor:
        """Positions among the training images, each drawn by its class's weight."""
        return self._chances.multinomial(images, replacement=True, generator=generator)

    def of_drawn(self, logits: Tensor, labels: Tensor) -> Tensor:
        """For images from `draw`: the same loss on average, but rare classes get more views."""
        shift = 0 if self._weights is None else self._weights.to(logits.device).log()
        return F.cross_entropy(logits + shift, labels.to(logits.device))

    @torch.no_grad()
    def with_accuracy(self, logits: Tensor, labels: Tensor) -> tuple[float, float]:
        """The accuracy is in percent."""
        correct = (logits.argmax(-1).cpu() == labels).numpy()
        return self(logits, labels).item(), 100 * float(correct.mean())
