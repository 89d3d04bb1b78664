"""The training loop, which can be killed at any moment and resumed to the same bytes."""

import json
import logging
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from medtokenbudget.errors import UserError
from medtokenbudget.progress import Meter
from medtokenbudget.runtime import generator_for
from medtokenbudget.training.adamw import AdamW, Optimiser
from medtokenbudget.training.objectives import Objective

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float
    val_accuracy: float | None
    chosen: bool  # the best checkpoint so far


class Trainer:
    def __init__(self, objective: Objective, settings: Optimiser) -> None:
        self.objective, self.settings = objective, settings
        self.model, self.schedule = objective.model, objective.schedule
        self.optimiser = AdamW(self.model.parameters(), settings)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}

    def fit(self, checkpoint: Path) -> None:
        """Train from `checkpoint` if it exists, and rewrite it after each epoch."""
        if checkpoint.exists():
            self._resume(checkpoint)
            log.info("resuming after epoch %d", len(self.history))
        meter = Meter(self.schedule.epochs, "epochs", len(self.history))
        while not self._finished():
            epoch = len(self.history)
            loss = self.train_epoch(epoch)
            accuracy = self.objective.accuracy() if self.schedule.validates(epoch) else None
            chosen = accuracy is not None and self._improves(accuracy)
            if chosen:
                self.best_weights = {k: v.clone() for k, v in self.model.state_dict().items()}
            self.history.append(Epoch(epoch, loss, accuracy, chosen))
            self._save(checkpoint)
            log.debug("epoch %d of %d: loss %.4f", epoch + 1, self.schedule.epochs, loss)
            meter.reach(epoch + 1)

    def train_epoch(self, epoch: int) -> float:
        """One pass over the training rows; returns the mean loss."""
        seed, budgets = self.objective.seed, self.schedule.budgets[epoch]
        # The order has its own generator, so that all methods see a seed's batches alike.
        size = len(self.objective.targets.train)
        order = torch.randperm(size, generator=generator_for("order", seed, epoch))
        generator = generator_for("noise", seed, epoch)
        self.model.train()
        batches, losses, checks = order.split(self.settings.batch_size), [], []
        for examples in batches:
            budget = budgets[int(torch.randint(len(budgets), (), generator=generator))]
            loss = self.objective.loss(examples, budget, generator)
            norm = self.optimiser.step(loss, self.schedule.rate_factor(epoch))
            losses.append(loss.detach())
            checks.append((losses[-1] + norm).isfinite())
            if loss.is_cpu and not checks[-1]:  # to ask a card now would be to wait for it
                break
        if not torch.stack(checks).all():
            raise UserError(
                f"The loss or its gradient is not finite in epoch {epoch + 1}. "
                f"Try a train.lr below {self.settings.lr:g}."
            )
        total = 0.0
        for mean, examples in zip(torch.stack(losses).tolist(), batches, strict=True):
            total += mean * len(examples)  # `sum` rounds differently from Python 3.12 on
        return total / size

    def _improves(self, accuracy: float) -> bool:
        best = [past.val_accuracy or 0.0 for past in self.history if past.chosen]
        return not best or accuracy > best[-1] + self.schedule.min_gain

    def _finished(self) -> bool:
        done, patience = len(self.history), self.schedule.patience
        last_chosen = max((past.epoch for past in self.history if past.chosen), default=0)
        stalled = patience is not None and done - last_chosen > patience
        return stalled or done == self.schedule.epochs

    def _save(self, checkpoint: Path) -> None:
        history = json.dumps([asdict(epoch) for epoch in self.history]).encode()
        groups = {"model": self.model.state_dict(), "best": self.best_weights}
        groups["optimiser"] = self.optimiser.state
        tensors = {f"{group}/{k}": v for group, state in groups.items() for k, v in state.items()}
        tensors["history/json"] = torch.frombuffer(bytearray(history), dtype=torch.uint8)
        partial = checkpoint.with_suffix(".partial")
        with partial.open("wb") as file:
            file.write(save(tensors))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(checkpoint)

    def _resume(self, checkpoint: Path) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for name, tensor in load(checkpoint.read_bytes()).items():
            group, key = name.split("/")
            groups.setdefault(group, {})[key] = tensor.clone()
        history = json.loads(groups.pop("history")["json"].numpy().tobytes())
        self.history = [Epoch(**epoch) for epoch in history]
        self.best_weights = groups.pop("best")
        self.model.load_state_dict(groups.pop("model"))
        for name, tensor in groups["optimiser"].items():
            self.optimiser.state[name].copy_(tensor)
