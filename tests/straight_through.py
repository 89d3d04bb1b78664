"""Run the study in this folder, task after task in one process: what Snakemake must agree with."""

from pathlib import Path

import yaml

from medtokenbudget.config import validate_params
from medtokenbudget.pipeline.plan_data import DataPlan
from medtokenbudget.pipeline.plan_merging import MergingPlan
from medtokenbudget.pipeline.plan_models import ModelPlan
from medtokenbudget.pipeline.plan_results import plan_results
from medtokenbudget.pipeline.store import Store
from medtokenbudget.pipeline.worker import run_task

store = Store(Path(".store").absolute())
data = DataPlan(validate_params(yaml.safe_load(Path("params.yaml").read_text())), store, Path.cwd())
for task in data.tasks:
    run_task(store, task.order())
models = ModelPlan(data)
merging = MergingPlan(models)
jobs, publication = plan_results(models, merging)
for job in models.jobs + merging.jobs + jobs:
    for task in job.tasks:
        run_task(store, task.order())
publication.publish(store)
