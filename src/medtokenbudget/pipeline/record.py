"""What provenance.json says of a plan."""

import json
import logging
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import FORMAT
from medtokenbudget.pipeline.code import fingerprint
from medtokenbudget.pipeline.plan_merging import MergingPlan
from medtokenbudget.pipeline.plan_models import ModelPlan
from medtokenbudget.pipeline.store import read_stamp
from medtokenbudget.pipeline.tasks import Task

log = logging.getLogger(__name__)


def data_origin(models: ModelPlan) -> str:
    downloads = [task.entry / "download.json" for task in models.data.downloads]
    if not all(json.loads(path.read_bytes())["official"] for path in downloads):
        return "unofficial"
    if models.study.sources is None:
        return "synthetic"
    return "own" if set(models.data.local) - {models.study.backbone} else "official"


def describe(
    models: ModelPlan, merging: MergingPlan, origin: str, tasks: list[Task]
) -> dict[str, Any]:
    """Where things are kept is left out: it differs by machine, and changes no result."""
    data = models.data
    inputs = {name: source.identity for name, source in data.local.items()}
    for task in data.tasks:
        if task.step in ("download", "synthesize"):
            inputs |= read_stamp(task.entry)["files"]
    inputs.pop("download.json", None)
    methods = {r.method: {"label": r.spec.label, "role": r.spec.role} for r in models.runs}
    methods |= {cut.method: {"label": cut.spec.label, "role": "inside"} for cut in merging.cuts}
    return {
        "format": FORMAT,
        "origin": origin,
        "params": models.params.model_dump(exclude={"studies", "mirror", "store", "compute"}),
        "study": models.study.model_dump(),
        "compute": models.compute,
        "inputs": inputs,
        "weights": models.weights,
        **{
            key: models.summary[key]
            for key in ("images", "missing_images", "classes", "reported_split")
        },
        "methods": methods,
        "libraries": dict(sorted(item for task in tasks for item in task.code.libraries.items())),
        "code": {" ".join(task.modules): task.code.source for task in tasks},
        "untuned_priors": merging.untuned,
        "artifacts": {
            "backbone": data.backbone.place,
            "manifest": data.manifest.place,
            "masks": models.masks and models.masks.place,
            "predictions": {
                f"{run.protocol}/{run.method}/{run.seed}": [task.place for task in run.predictions]
                for run in models.runs
            },
            "tuning": merging.tuning and merging.tuning.place,
            "cuts": {f"{cut.method}/{cut.keep}": cut.prediction.place for cut in merging.cuts},
        },
    }


def note_changed_code(folder: Path, record: dict[str, Any]) -> None:
    changed = set()
    for modules, source in record["code"].items():
        step, *method = modules.split(" ", 1)
        try:
            same = fingerprint(step, *method).source == source
        except UserError:  # the source is gone
            same = False
        if not same:
            changed.add(step.rpartition(".")[2])
    if changed:
        log.warning(
            "Note: code has changed since %s was made: %s.", folder, ", ".join(sorted(changed))
        )
