"""The cross-entropy that every classifier is trained and chosen by. B images, C classes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.data.targets import Targets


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

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The weighted mean, from [B, C] and [B]."""
        labels = labels.to(logits.device, non_blocking=True)
        if self._weights is None:
            return F.cross_entropy(logits, labels)
        self._weights = weights = self._weights.to(logits.device)
        # Not over each batch's own sum of weights, which would flatten them in small batches.
        return F.cross_entropy(logits + weights.log(), labels, weights, reduction="none").mean()

    @torch.no_grad()
    def with_accuracy(self, logits: Tensor, labels: Tensor) -> tuple[float, float]:
        """The accuracy is in percent."""
        correct = (logits.argmax(-1).cpu() == labels).numpy()
        return self(logits, labels).item(), 100 * float(correct.mean())
