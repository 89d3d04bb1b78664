"""Apply one trained model to the reported images, at several budgets."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save
from safetensors.torch import load_file

from medtokenbudget.pipeline.steps.setup import Setup
from medtokenbudget.routing.classifier import reduce_rows
from medtokenbudget.routing.schedules import token_count
from medtokenbudget.runtime import generator_for


@torch.no_grad()
def run(out: Path, setup: Setup, trained: Path | None, budgets: list[float]) -> None:
    """Writes, for R rows and S budgets, those of these that the method has:

    `probabilities` [R, S, classes], `kept` [R, S, N / 8] as packed bits, and `scores` [R, N].
    """
    model, store, targets = setup.open()
    if trained:
        model.load_state_dict(load_file(trained / "model.safetensors"))
    model.eval()
    rows = torch.from_numpy(targets.reported)
    counts = [token_count(budget, store.patches) for budget in budgets]
    generator = generator_for("prediction", setup.seed)

    parts = defaultdict(list)
    for batch in reduce_rows(model.method, store, rows, counts, setup.compute, generator):
        if trained:
            logits = model.head(batch.pooled.float(), generator)
            parts["probabilities"].append(logits.softmax(-1).cpu().numpy())
        if batch.kept is not None:
            parts["kept"].append(np.packbits(batch.kept.cpu().numpy(), axis=-1))
        if batch.scores is not None:
            parts["scores"].append(batch.scores.half().cpu().numpy())
    arrays = {name: np.ascontiguousarray(np.concatenate(part)) for name, part in parts.items()}
    arrays |= {"rows": targets.reported, "budgets": np.array(budgets)}
    (out / "predictions.safetensors").write_bytes(save(arrays))
