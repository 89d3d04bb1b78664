"""Training a backbone under a method, with a linear classifier. B images, C classes.

It can be killed at any moment, and resumed to the same bytes.
"""

import logging
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from medtokenbudget.backbone.loading import normalise
from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.disk import replacing
from medtokenbudget.errors import UserError
from medtokenbudget.methods.accelerated import Accelerated
from medtokenbudget.methods.budgets import half_cosine
from medtokenbudget.methods.observation import BACKBONE, Reading, observe
from medtokenbudget.progress import Meter
from medtokenbudget.runtime import Compute, generator_for, seeded
from medtokenbudget.training.augmentation import augment
from medtokenbudget.training.epochs import Epoch
from medtokenbudget.training.loss import ClassLoss

log = logging.getLogger(__name__)

VALIDATIONS = 8  # each ends what the curves call an epoch
SAVE_EVERY = 50  # steps
WARM_UP = 0.1  # the share of the steps over which the rates rise
HEAD_LR, WEIGHT_DECAY, MAX_GRADIENT_NORM = 1e-3, 0.05, 1.0


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    lr: float  # the backbone's
    any_orientation: bool
    class_weighting: float
    seed: int


class FineTuner:
    def __init__(
        self,
        fast: Accelerated | Reading,
        pixels: Pixels,
        targets: Targets,
        recipe: Recipe,
        compute: Compute,
    ) -> None:
        self.fast, self.pixels, self.recipe, self.compute = fast.eval(), pixels, recipe, compute
        self.train, self.val, self.labels = map(
            torch.from_numpy, (targets.train, targets.val, targets.labels)
        )
        self.class_loss = ClassLoss(targets, recipe.class_weighting)
        features = observe(fast, torch.zeros(1, 3, pixels.size, pixels.size)).pooled.shape[1]
        self.head = nn.Linear(features, targets.class_count)
        nn.init.zeros_(self.head.weight)
        self.head.bias.data = (
            self.labels[self.train].bincount(minlength=targets.class_count).log1p()
        )
        self.parts = nn.ModuleList([fast.model, fast.method, self.head]).to(compute.device)
        # On a card, the gradient of resampling them is not repeatable.
        for positions in (p for name, p in fast.model.named_parameters() if name == "pos_embed"):
            positions.requires_grad_(False)

        learned = [p for p in self.parts[:2].parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in learned if p.ndim == 2], "peak": recipe.lr},
            {"params": [p for p in learned if p.ndim != 2], "peak": recipe.lr, "weight_decay": 0},
            {"params": [*self.head.parameters()], "peak": HEAD_LR},
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
        self.losses: list[float] = []  # of every step so far
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}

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
        logits = self._logits(augment(self._read(rows), generator, recipe.any_orientation))
        loss = self.class_loss.of_drawn(logits, self.labels[rows])
        self.optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.parts.parameters(), MAX_GRADIENT_NORM)
        if not (loss + norm).isfinite():
            raise UserError(
                f"The loss or its gradient is not finite in step {number}. "
                f"Try an lr below {recipe.lr:g}."
            )
        self.optimiser.step()
        return loss.item()

    @torch.no_grad()
    def _validate(self) -> None:
        batches = self.val.split(self.recipe.batch_size)
        logits = torch.cat([self._logits(self._read(rows)) for rows in batches])
        held_out, accuracy = self.class_loss.with_accuracy(logits, self.labels[self.val])
        if chosen := all(held_out < (past.val_loss or 0.0) for past in self.history):
            weights = self.fast.model.state_dict(prefix=BACKBONE) | self.fast.method.state_dict()
            weights |= self.head.state_dict()
            self.best_weights = {name: own.to("cpu", copy=True) for name, own in weights.items()}
        recent = self.losses[sum(past.steps for past in self.history) :]
        mean = math.fsum(recent) / len(recent)
        self.history.append(Epoch(len(self.history), len(recent), mean, held_out, accuracy, chosen))
        log.debug("%s", self.history[-1])

    def _read(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self.pixels.read(rows.tolist())).to(self.compute.device)

    def _logits(self, pixels: Tensor) -> Tensor:
        """[B, H, W, 3] to [B, C]"""
        with self.compute.autocast():
            pooled = self.fast._observe(normalise(pixels, self.fast.model)).pooled
        return self.head(pooled.float())

    def _save(self, checkpoint: Path) -> None:
        state = {"parts": self.parts.state_dict(), "optimiser": self.optimiser.state_dict()}
        past = {"history": [*map(asdict, self.history)], "losses": self.losses}
        with replacing(checkpoint, durable=True) as file:
            torch.save(state | past | {"best": self.best_weights}, file)

    def _resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, "cpu", weights_only=True)
        self.parts.load_state_dict(state["parts"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.history = [Epoch(**epoch) for epoch in state["history"]]
        self.losses, self.best_weights = state["losses"], state["best"]
