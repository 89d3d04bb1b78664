"""The tasks from predictions to tables and figures, and where their results are published."""

import json
import logging
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import (
    FORMAT,
    PROVENANCE,
    REPORTED_TABLES,
    read_provenance,
)
from medtokenbudget.pipeline.code import fingerprint
from medtokenbudget.pipeline.plan_models import ModelPlan, Run
from medtokenbudget.pipeline.publishing import Publication
from medtokenbudget.pipeline.store import Store, read_stamp
from medtokenbudget.pipeline.tasks import Input, Job, Task

log = logging.getLogger(__name__)

RESULTS, GENERATED = Path("results"), Path("paper/generated")


def artifacts_folder(study: str) -> Path:
    return RESULTS / study / "artifacts"


def plan_results(models: ModelPlan) -> tuple[list[Job], Publication]:
    data, study = models.data, models.params.study
    origin = _origin(models)
    shared = {"manifest": data.manifest.output(), "masks": models.masks and models.masks.output()}
    evaluation = data.task(
        "evaluate",
        study,
        runs=[_stored(run) for run in models.runs],
        patches=models.shape["side"] ** 2,
        budget=models.params.budget,
        origin=origin,
        **shared,
    )
    fitted = [task for run in models.runs for task in (run.training, *run.predictions) if task]
    archived = [*data.tasks, *filter(None, [models.masks]), *fitted]
    record = _record(models, origin, [*archived, models.shards[0][0], evaluation])
    made = {"models": [task.output() for task in fitted], "evaluation": evaluation.output()}
    provenance = data.task("provenance", study, record=record, **made)

    files = {name: evaluation.output(name) for name in REPORTED_TABLES}
    files[PROVENANCE] = provenance.output(PROVENANCE)
    shown = [r for r in models.runs if (r.method, r.seed) == ("lats", models.params.seeds[0])]
    report = [
        data.task("latex", study, files=files),
        data.task("figures", study, files=files),
        data.task(
            "examples",
            study,
            files=files,
            runs=[*map(_stored, shown)],
            images=data.images,
            **shared,
        ),
    ]
    artifacts = artifacts_folder(study)
    publication = Publication(
        files=[
            *((str(task.entry), str(RESULTS / study)) for task in (evaluation, provenance)),
            *((str(task.entry), str(GENERATED / study)) for task in report),
            # DVC can compare only metrics that git or its cache holds, and git ignores demo's.
            (str(evaluation.entry), str(artifacts / "results")),
        ],
        entries=[(str(task.entry), str(artifacts / _in_store(task))) for task in archived],
        owned=[(str(artifacts), "**/*"), *_generated(study, "figure[123]-*.pdf")],
    )
    return [*map(Job.of, [evaluation, provenance, *report])], publication


def plan_saved_results(folders: list[Path], store: Store) -> tuple[list[Job], Publication]:
    """Tables and plots from results as they lie on disk, without data, weights or models."""
    if not folders:
        raise UserError("No study has results yet. Run `snakemake all` first.")
    tasks, owned = [], []
    for folder in folders:
        record = read_provenance(folder / PROVENANCE)
        _note_changed_code(folder, record)
        files = {
            name: Input(folder / name, store.content(folder / name), watched=True)
            for name in (PROVENANCE, *REPORTED_TABLES)
        }
        for name in REPORTED_TABLES:
            if files[name].identity != record["results"][name]:
                log.warning("Warning: %s was edited, or is from another run.", folder / name)
        tasks += [Task(store.root, s, folder.name, {"files": files}) for s in ("latex", "figures")]
        owned += _generated(folder.name, "figure[12]-*.pdf")
    copies = [(str(task.entry), str(GENERATED / task.name)) for task in tasks]
    return [*map(Job.of, tasks)], Publication(files=copies, entries=[], owned=owned)


def _generated(study: str, figures: str) -> list[tuple[str, str]]:
    return [(str(GENERATED / study), glob) for glob in ("table*-*.tex", figures)]


def _stored(run: Run) -> dict[str, Any]:
    folders = [task.output() for task in run.predictions]
    return {"protocol": run.protocol, "method": run.method, "seed": run.seed, "folders": folders}


def _in_store(task: Task) -> str:
    return f"{task.step}/{task.entry.name}"


def _origin(models: ModelPlan) -> str:
    downloads = [task.entry / "download.json" for task in models.data.downloads]
    if not all(json.loads(path.read_bytes())["official"] for path in downloads):
        return "unofficial"
    if models.study.sources is None:
        return "synthetic"
    return "own" if set(models.data.local) - {models.study.backbone} else "official"


def _record(models: ModelPlan, origin: str, tasks: list[Task]) -> dict[str, Any]:
    """Where things are kept is left out: it differs by machine, and changes no result."""
    data = models.data
    inputs = {name: source.identity for name, source in data.local.items()}
    for task in data.manifest.upstream:
        inputs |= read_stamp(task.entry)["files"]
    inputs.pop("download.json", None)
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
        "methods": {r.method: {"label": r.spec.label, "role": r.spec.role} for r in models.runs},
        "libraries": dict(sorted(item for task in tasks for item in task.code.libraries.items())),
        "code": {" ".join(task.modules): task.code.source for task in tasks},
        "artifacts": {
            "manifest": _in_store(data.manifest),
            "masks": models.masks and _in_store(models.masks),
            "predictions": {
                f"{run.protocol}/{run.method}/{run.seed}": [*map(_in_store, run.predictions)]
                for run in models.runs
            },
        },
    }


def _note_changed_code(folder: Path, record: dict[str, Any]) -> None:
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
