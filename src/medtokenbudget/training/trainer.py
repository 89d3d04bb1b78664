"""The training loop, which can be killed at any moment and resumed to the same bytes."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from medtokenbudget.disk import replacing
from medtokenbudget.errors import UserError
from medtokenbudget.progress import Meter
from medtokenbudget.runtime import generator_for
from medtokenbudget.training.adamw import AdamW, Optimiser
from medtokenbudget.training.epochs import Epoch, batches_of
from medtokenbudget.training.objectives import Objective

log = logging.getLogger(__name__)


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
            steps, loss = self.train_epoch(epoch)
            scores = self.objective.validate() if self.schedule.validates(epoch) else None
            chosen = scores is not None and self._improves(*scores)
            if chosen:
                self.best_weights = {k: v.clone() for k, v in self.model.state_dict().items()}
            val_loss, val_accuracy = scores or (None, None)
            self.history.append(Epoch(epoch, steps, loss, val_loss, val_accuracy, chosen))
            self._save(checkpoint)
            log.debug("epoch %d of %d: loss %.4f", epoch + 1, self.schedule.epochs, loss)
            meter.reach(epoch + 1)

    def train_epoch(self, epoch: int) -> tuple[int, float]:
        """Returns the number of steps, and their mean loss."""
        seed, budgets = self.objective.seed, self.schedule.budgets[epoch]
        size, least = len(self.objective.targets.train), self.schedule.min_steps
        least_here = least / self.schedule.epochs
        batches = batches_of(size, self.settings.batch_size, least_here, seed, epoch)
        generator = generator_for("noise", seed, epoch)
        self.model.train()
        losses, checks = [], []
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
        return len(batches), total / sum(map(len, batches))

    def _improves(self, log_loss: float, accuracy: float) -> bool:
        best = next((past for past in reversed(self.history) if past.chosen), None)
        if best is None:
            return True
        if self.schedule.by_log_loss:
            return log_loss < (best.val_loss or 0.0)
        return accuracy > (best.val_accuracy or 0.0) + self.schedule.min_gain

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
        with replacing(checkpoint, durable=True) as file:
            file.write(save(tensors))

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
