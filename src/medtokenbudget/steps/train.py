"""Train a method."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load_file, save

from medtokenbudget.methods.base import Learned
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.classifier import Setup, borrow
from medtokenbudget.training.objectives import Objective, PooledObjective
from medtokenbudget.training.schedules import Schedule
from medtokenbudget.training.trainer import Trainer

MODEL, HISTORY = "model.safetensors", "history.json"


def run(
    out: Path,
    setup: Setup,
    seed: int,
    schedule: Schedule,
    optimiser: Optimiser,
    lender: Path | None = None,
) -> None:
    """`lender` is the model whose head the method takes, if it trains none."""
    model, store, targets = setup.open(seed)
    if lender:
        borrow(model, load_file(lender), store, targets, seed)
        (out / MODEL).write_bytes(save(model.state_dict()))
        shutil.copyfile(lender.with_name(HISTORY), out / HISTORY)
        return
    problem = (model, store, targets, schedule, setup.compute, seed)
    learned = isinstance(model.method, Learned)
    trainer = Trainer(Objective(*problem) if learned else PooledObjective(*problem, out), optimiser)
    trainer.fit(out / ".checkpoint")  # hidden files last only until the job ends
    (out / MODEL).write_bytes(save(trainer.best_weights))
    (out / HISTORY).write_text(json.dumps([asdict(epoch) for epoch in trainer.history]))
