"""Time a finished study's methods: `python -m medtokenbudget.pipeline.bench RESULTS STORE`.

Timings differ from run to run, so they are no task: they go straight to the results folder.
"""

import sys
from pathlib import Path

import pandas as pd
import torch

from medtokenbudget import hardware
from medtokenbudget.backbone.loading import load_backbone
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.merging import PRIORS
from medtokenbudget.evaluation.provenance import PROVENANCE, SPEED, read_provenance
from medtokenbudget.evaluation.speed import throughput_and_latency
from medtokenbudget.messages import plain_errors
from medtokenbudget.methods import EARLY, INSIDE
from medtokenbudget.pipeline.importing import resolve
from medtokenbudget.pipeline.plan_results import plan_saved_results
from medtokenbudget.pipeline.store import Store
from medtokenbudget.pipeline.worker import run_task
from medtokenbudget.runtime import Compute
from medtokenbudget.serving.card import WEIGHTS
from medtokenbudget.spreadsheets import read_csv, write_csv

BATCH, REPEATS = 16, 5


def time_study(folder: Path) -> pd.DataFrame:
    """Against stock timm, with the study's backbone, priors, precision and threads."""
    record = read_provenance(folder / PROVENANCE)
    rows = read_csv(folder / "merging.csv")[["method", "budget", "gflops"]].drop_duplicates()
    if rows.empty:
        raise UserError("This study has no method inside the backbone, so nothing to time.")
    compute, size = Compute(**record["compute"]), record["study"]["image_size"]
    compute.activate()
    model = load_backbone(folder / "artifacts" / record["artifacts"]["backbone"], size)
    model.global_pool = "avg"  # as the study's classifier does, need every token of the last block
    options = {name: spec.options for name, spec in INSIDE.items()}
    options[EARLY] = {"scorer": folder / "models" / EARLY / WEIGHTS}
    options |= {
        method: row[PRIORS].to_dict()
        for _, row in read_csv(folder / "merging_priors.csv").dropna(subset="used_by").iterrows()
        for method in row["used_by"].split()
    }
    models = {"vanilla": model} | {
        f"{m} {keep}": resolve(INSIDE[m].target)(model, keep, **options[m])
        for m, keep in rows[["method", "budget"]].to_numpy()[1:]
    }
    for timed in models.values():
        timed.to(compute.device, compute.dtype)
    images = torch.randn(BATCH, 3, size, size).to(compute.device, compute.dtype)
    timings = throughput_and_latency(models, images, REPEATS).set_axis(rows.index)
    return rows.join(timings).assign(batch=BATCH, hardware=hardware.describe(), **vars(compute))


@plain_errors()
def main(folder: Path, store_root: Path) -> None:
    write_csv(time_study(folder), folder / SPEED)
    store = Store(store_root)
    jobs, publication = plan_saved_results([folder], store)
    for job in jobs:
        run_task(store, job.tasks[0].order())
    publication.publish(store)
    print(f"Wrote {folder / SPEED}, and the tables and plots. `snakemake all` updates report.html.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
