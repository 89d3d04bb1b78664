"""Training a whole model on fresh views of its images. B images, C classes, N patches.

It can be killed at any moment, and resumed to the same bytes.
"""

import logging
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.disk import replacing
from medtokenbudget.errors import UserError
from medtokenbudget.methods.budgets import half_cosine
from medtokenbudget.networks.base import Answer, Network
from medtokenbudget.progress import Meter
from medtokenbudget.runtime import Compute, generator_for, seeded
from medtokenbudget.training.augmentation import Views
from medtokenbudget.training.epochs import Epoch
from medtokenbudget.training.loss import ClassLoss

log = logging.getLogger(__name__)

VALIDATIONS = 8  # each ends what the curves call an epoch
SAVE_EVERY = 50  # steps
WARM_UP = 0.1  # the share of the steps over which the rates rise
HEAD_LR, WEIGHT_DECAY, MAX_GRADIENT_NORM = 1e-3, 0.05, 1.0
MASK_WEIGHT = 0.5


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    lr: float | None  # the backbone's; by default its family's
    any_orientation: bool
    class_weighting: float
    seed: int


class FineTuner:
    def __init__(
        self,
        network: Network,
        pixels: Pixels,
        targets: Targets,
        recipe: Recipe,
        compute: Compute,
        lesion: NDArray[np.bool_] | None = None,
    ) -> None:
        """`lesion` [images, N] teaches the network's pooling, where `targets` shows the mask."""
        self.pixels, self.recipe, self.compute = pixels, recipe, compute
        self.train, self.val, self.labels = map(
            torch.from_numpy, (targets.train, targets.val, targets.labels)
        )
        self.masks = None
        if lesion is not None:
            shown = torch.from_numpy(lesion & targets.mask_shown[:, None])
            self.masks = shown.unflatten(1, (math.isqrt(shown.shape[1]), -1))
        self.class_loss = ClassLoss(targets, recipe.class_weighting)
        counts = self.labels[self.train].bincount(minlength=targets.class_count)
        network.head.bias.data = counts.log1p()
        self.network, self.rate = network.to(compute.device), recipe.lr or network.rate

        new = [p for part in (network.head, network.pooling) if part for p in part.parameters()]
        old = [p for part in (network.backbone, network.method) for p in part.parameters()]
        old = [p for p in old if p.requires_grad]
        groups = [
            {"params": [p for p in old if p.ndim in (2, 4)], "peak": self.rate},
            {
                "params": [p for p in old if p.ndim not in (2, 4)],
                "peak": self.rate,
                "weight_decay": 0,
            },
            {"params": new, "peak": HEAD_LR},
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
        self.losses: list[float] = []  # of every step so far
        self.history: list[Epoch] = []

    def fit(self, checkpoint: Path) -> None:
        """Train from `checkpoint` if it exists, and rewrite it now and then."""
        if checkpoint.exists():
            self._resume(checkpoint)
            log.info("resuming after step %d", len(self.losses))
        steps = self.recipe.steps
        validated = {math.ceil(steps * (part + 1) / VALIDATIONS) for part in range(VALIDATIONS)}
        meter = Meter(steps, "steps", len(self.losses))
        for done in range(len(self.losses) + 1, steps + 1):
            with seeded("fine-tuning", self.recipe.seed, done):  # a user's method may draw
                self.losses.append(self._step(done))
                if done in validated:
                    self._validate()
            if done % SAVE_EVERY == 0:
                self._save(checkpoint)
            meter.reach(done)

    def _step(self, number: int) -> float:
        recipe, generator = self.recipe, generator_for("views", self.recipe.seed, number)
        rising = min(1.0, number / (WARM_UP * recipe.steps))
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * rising * half_cosine((number - 1) / recipe.steps)
        rows = self.train[self.class_loss.draw(recipe.batch_size, generator)]
        views = Views(len(rows), generator, recipe.any_orientation)
        self.network.train()
        logits, _, scores = self._answer(views.of_images(self._read(rows)))
        loss = self.class_loss.of_drawn(logits, self.labels[rows])
        if self.masks is not None and scores is not None:
            shares = views.of_masks(self.masks[rows], math.isqrt(scores.shape[1]))
            loss = loss + MASK_WEIGHT * _mask_loss(scores, shares.to(scores.device))
        self.optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        if not (loss + norm).isfinite():
            raise UserError(
                f"The loss or its gradient is not finite in step {number}. "
                f"Try an lr below {self.rate:g}."
            )
        self.optimiser.step()
        return loss.item()

    @torch.no_grad()
    def _validate(self) -> None:
        batches = self.val.split(self.recipe.batch_size)
        self.network.eval()
        logits = torch.cat([self._answer(self._read(rows)).logits for rows in batches])
        held_out, accuracy = self.class_loss.with_accuracy(logits, self.labels[self.val])
        # The last weights are kept. The lowest log-loss comes earlier, and with a lower macro F1.
        chosen = len(self.losses) == self.recipe.steps
        recent = self.losses[sum(past.steps for past in self.history) :]
        mean = math.fsum(recent) / len(recent)
        self.history.append(Epoch(len(self.history), len(recent), mean, held_out, accuracy, chosen))
        log.debug("%s", self.history[-1])

    def _read(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self.pixels.read(rows.tolist())).to(self.compute.device)

    def _answer(self, pixels: Tensor) -> Answer:
        with self.compute.autocast():
            answer: Answer = self.network(pixels)
        return answer

    def _save(self, checkpoint: Path) -> None:
        state = {"network": self.network.state_dict(), "optimiser": self.optimiser.state_dict()}
        past = {"history": [*map(asdict, self.history)], "losses": self.losses}
        with replacing(checkpoint, durable=True) as file:
            torch.save(state | past, file)

    def _resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, "cpu", weights_only=True)
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.history = [Epoch(**epoch) for epoch in state["history"]]
        self.losses = state["losses"]


def _mask_loss(scores: Tensor, shares: Tensor) -> Tensor:
    """The cross-entropy of scores [B, n] with the lesion's shares, over the views that show one."""
    totals = shares.sum(1, keepdim=True)
    losses = -(shares / totals.clamp_min(1e-6) * scores.log_softmax(1)).sum(1)
    return losses.sum() / (totals > 0).sum().clamp_min(1)
