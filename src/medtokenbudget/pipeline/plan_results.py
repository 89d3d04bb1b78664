"""The tasks from predictions to tables and figures, and where their results are published."""

import logging
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import (
    PROVENANCE,
    PUBLISHED,
    REPORTED_TABLES,
    SPEED,
    read_provenance,
)
from medtokenbudget.methods import ACCELERATORS, BUILT_IN, EARLY
from medtokenbudget.pipeline.plan_exports import plan_exports
from medtokenbudget.pipeline.plan_merging import Cut, MergingPlan
from medtokenbudget.pipeline.plan_models import ModelPlan, Run
from medtokenbudget.pipeline.publishing import Publication
from medtokenbudget.pipeline.record import data_origin, describe, note_changed_code
from medtokenbudget.pipeline.store import Store
from medtokenbudget.pipeline.tasks import Input, Job, Task
from medtokenbudget.project import PROJECT

log = logging.getLogger(__name__)

RESULTS, GENERATED = Path("results"), Path("paper/generated")
PLOTS, PICTURES = ("1", "2", "S1", "E", "F"), ("3", "S2")  # pictures show a data set's images


def artifacts_folder(study: str) -> Path:
    return RESULTS / study / "artifacts"


def plan_results(models: ModelPlan, merging: MergingPlan) -> tuple[list[Job], Publication]:
    data, study = models.data, models.params.study
    origin = data_origin(models)
    inside = {
        "cuts": [*map(_stored_cut, merging.cuts)],
        "seeds": models.params.seeds,
        "tuning": merging.tuning and merging.tuning.output(),
        "priors": merging.untuned,
    }
    evaluation = data.task(
        "evaluate",
        study,
        runs=[*map(_stored, models.runs)],
        inside=inside,
        manifest=data.manifest.output(),
        masks=models.masks and models.masks.output(),
        patches=models.shape["side"] ** 2,
        budget=models.params.budget,
        origin=origin,
    )
    fitted = [task for run in models.runs for task in (run.training, *run.predictions) if task]
    fitted += merging.fitted
    inputs = [task for task in data.tasks if task.step != "unpack"]  # its npz is archived
    export = plan_exports(models, merging, origin)
    colours, *exported = export.tasks
    archived = [*inputs, *filter(None, [models.masks]), colours, *fitted]
    passes = [*models.shards[0], *(task for cut in merging.cuts for task in cut.shards)]
    record = describe(models, merging, origin, [*data.tasks, *archived, *passes, evaluation])
    made = {"models": [task.output() for task in fitted], "evaluation": evaluation.output()}
    provenance = data.task("provenance", study, record=record, **made)

    files = {name: evaluation.output(name) for name in REPORTED_TABLES}
    files[PROVENANCE] = provenance.output(PROVENANCE)
    files |= _other_files(RESULTS / study, data.store)
    report = [data.task(step, study, files=files) for step in ("latex", "figures")]
    shown = _shown(models, merging)
    examples, page = (data.task(step, study, files=files, **shown) for step in ("examples", "page"))
    artifacts = artifacts_folder(study)
    publication = Publication(
        files=[
            *((str(task.entry), str(RESULTS / study)) for task in (evaluation, provenance, page)),
            *((str(task.entry), str(GENERATED / study)) for task in (*report, examples)),
            *((str(task.entry), str(RESULTS / study / "models" / task.name)) for task in exported),
            # DVC can compare only metrics that git or its cache holds, and git ignores demo's.
            (str(evaluation.entry), str(artifacts / "results")),
        ],
        entries=[(str(task.entry), str(artifacts / task.place)) for task in archived],
        owned=[
            (str(artifacts), "**/*"),
            *((str(RESULTS / study / "models"), f"{m}/model.*") for m in BUILT_IN),
            *_generated(study, *PLOTS, *PICTURES),
        ],
    )
    jobs = [
        *map(Job.of, [evaluation, provenance, *report]),
        Job("pictures", study, [examples, page]),
        export,
    ]
    return jobs, publication


def plan_saved_results(folders: list[Path], store: Store) -> tuple[list[Job], Publication]:
    """Tables and plots from results as they lie on disk, without data, weights or models."""
    if not folders:
        raise UserError("No study has results yet. Run `snakemake all` first.")
    tasks, owned = [], []
    for folder in folders:
        record = read_provenance(folder / PROVENANCE)
        note_changed_code(folder, record)
        files = {
            name: Input(folder / name, store.content(folder / name), watched=True)
            for name in (PROVENANCE, *REPORTED_TABLES)
        }
        for name in REPORTED_TABLES:
            if files[name].identity != record["results"][name]:
                log.warning("Warning: %s was edited, or is from another run.", folder / name)
        files |= _other_files(folder, store)
        tasks += [Task(store.root, s, folder.name, {"files": files}) for s in ("latex", "figures")]
        owned += _generated(folder.name, *PLOTS)
    copies = [(str(task.entry), str(GENERATED / task.name)) for task in tasks]
    return [*map(Job.of, tasks)], Publication(files=copies, entries=[], owned=owned)


def _shown(models: ModelPlan, merging: MergingPlan) -> dict[str, Any]:
    """The arguments of the steps that show images."""
    data = models.data
    masks, drawn = models.masks and models.masks.output(), (*ACCELERATORS, EARLY)
    return {
        "stored": {"images": data.images, "manifest": data.manifest.output(), "masks": masks},
        "runs": [_stored(run) for run in models.runs if run.seed == models.params.seeds[0]],
        "cuts": [_stored_cut(cut) for cut in merging.cuts if cut.method in drawn],
    }


def _other_files(results: Path, store: Store) -> dict[str, Input]:
    """What the report reads, and no step makes."""
    files = [PROJECT / "paper" / PUBLISHED, *results.glob(SPEED)]
    return {file.name: Input(file, store.content(file), watched=True) for file in files}


def _generated(study: str, *figures: str) -> list[tuple[str, str]]:
    globs = ["table*-*.tex", *(f"figure{number}-*" for number in figures)]
    return [(str(GENERATED / study), glob) for glob in globs]


def _stored(run: Run) -> dict[str, Any]:
    folders = [task.output() for task in run.predictions]
    return {"protocol": run.protocol, "method": run.method, "seed": run.seed, "folders": folders}


def _stored_cut(cut: Cut) -> dict[str, Any]:
    return {"method": cut.method, "keep": cut.keep, "folder": cut.prediction.output()}
