"""Train one method under one protocol with one seed."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import save

from medtokenbudget.methods.base import Learned
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.classifier import Setup
from medtokenbudget.training.objectives import Objective, PooledObjective
from medtokenbudget.training.schedules import Schedule
from medtokenbudget.training.trainer import Trainer


def run(out: Path, setup: Setup, seed: int, schedule: Schedule, optimiser: Optimiser) -> None:
    model, store, targets = setup.open(seed)
    problem = (model, store, targets, schedule, setup.compute, seed)
    learned = isinstance(model.method, Learned)
    trainer = Trainer(Objective(*problem) if learned else PooledObjective(*problem, out), optimiser)
    trainer.fit(out / ".checkpoint")  # hidden files last only until the step is sealed
    (out / "model.safetensors").write_bytes(save(trainer.best_weights))
    (out / "history.json").write_text(json.dumps([asdict(epoch) for epoch in trainer.history]))
