"""Train one method under one protocol with one seed."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from medtokenbudget.methods.base import Borrowing, Learned
from medtokenbudget.runtime import generator_for
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.classifier import INFERENCE_BATCH, Setup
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
    if lender:
        _borrow(out, setup, seed, lender)
        return
    model, store, targets = setup.open(seed)
    problem = (model, store, targets, schedule, setup.compute, seed)
    learned = isinstance(model.method, Learned)
    trainer = Trainer(Objective(*problem) if learned else PooledObjective(*problem, out), optimiser)
    trainer.fit(out / ".checkpoint")  # hidden files last only until the job ends
    (out / MODEL).write_bytes(save(trainer.best_weights))
    (out / HISTORY).write_text(json.dumps([asdict(epoch) for epoch in trainer.history]))


def _borrow(out: Path, setup: Setup, seed: int, lender: Path) -> None:
    model, store, targets = setup.open(seed)
    assert isinstance(model.method, Borrowing)
    model.load_state_dict(model.state_dict() | load_file(lender))
    rows, labels = map(torch.from_numpy, (targets.train, targets.labels[targets.train]))
    batches = rows.split(INFERENCE_BATCH)
    model.method.fit(lambda: map(store.read, batches), labels, generator_for("ranking", seed))
    (out / MODEL).write_bytes(save(model.state_dict()))
    shutil.copyfile(lender.with_name(HISTORY), out / HISTORY)
