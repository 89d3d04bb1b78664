"""The tasks from features to predictions, which can be planned once the manifest exists."""

import json
import logging
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

from medtokenbudget import hardware
from medtokenbudget.methods import MethodSpec, method_name, method_spec
from medtokenbudget.pipeline.plan_data import DataPlan
from medtokenbudget.pipeline.protocols import is_lats, schedule_for
from medtokenbudget.pipeline.store import read_stamp
from medtokenbudget.pipeline.tasks import Input, Job, Task, digest
from medtokenbudget.routing.schedules import Schedule

log = logging.getLogger(__name__)

_MOST_DRAWS = 4  # Random's


@dataclass(frozen=True)
class Run:
    protocol: str
    method: str
    seed: int
    spec: MethodSpec
    training: Task | None
    predictions: list[Task]  # the sweep, then the headline budget if it is not in the sweep


class ModelPlan:
    def __init__(self, data: DataPlan) -> None:
        self.data, self.params, self.study = data, data.params, data.study
        self.summary = json.loads((data.manifest.entry / "summary.json").read_bytes())
        self.shape = json.loads((data.backbone.entry / "shape.json").read_bytes())
        self.weights = read_stamp(data.backbone.entry)["files"]
        self._checksums = read_stamp(data.manifest.entry)["files"]
        asked = self.params.compute
        device, precision = hardware.resolve(asked.device, asked.precision)
        self.compute = {"device": device, "precision": precision, "threads": asked.threads}

        views = range(self.params.features.views + 1)
        self.images: int = self.summary["images"]
        shards = range(len(self.summary["shards"]) if self.study.routing_methods else 0)
        self.shards = [[self._extract(view, shard) for shard in shards] for view in views]
        masked = any(self.summary["masked"].values())
        self.masks = self.mask_patches("patches", "masks.json", len(views)) if masked else None
        self.runs = [
            self._run(protocol, entry, seed)
            for protocol, entry, seed in product(
                self.study.protocols, self.study.routing_methods, self.params.seeds
            )
            if method_spec(entry).masks != "all" or self.summary["masked"][protocol]
        ]
        if "oracle" in self.study.methods and not all(self.summary["masked"].values()):
            log.warning("Note: without masks, the oracle and the lesion measures are left out.")

    @property
    def jobs(self) -> list[Job]:
        jobs = [Job.of(task) for view in self.shards for task in view]
        jobs += [Job.of(self.masks)] if self.masks else []
        jobs += [Job.of(run.training) for run in self.runs if run.training and run.spec.learned]
        for protocol, seed in product(self.study.protocols, self.params.seeds):
            runs = [run for run in self.runs if (run.protocol, run.seed) == (protocol, seed)]
            heads = [run.training for run in runs if run.training and not run.spec.learned]
            predictions = [task for run in runs for task in run.predictions]
            name = f"{protocol}-{seed}"
            jobs += [Job("train_heads", name, heads), Job("predict", name, predictions)]
        return [job for job in jobs if job.tasks]

    def manifest_file(self, name: str) -> Input:
        return Input(self.data.manifest.entry / name, self._checksums[name], self.data.manifest)

    def forward_pass(self, listing: str) -> dict[str, Any]:
        """The arguments of a step that runs the backbone on the images in a manifest's file."""
        backbone, images = self.data.backbone, self.data.images
        return {
            "images": Input(images.location, None, images.made_by),
            "listing": self.manifest_file(listing),
            "backbone": Input(backbone.entry, digest(self.weights), backbone),
            "image_size": self.study.image_size,
            "compute": self.compute,
        }

    def _extract(self, view: int, shard: int) -> Task:
        arguments = self.forward_pass(f"shard-{shard:04d}.json")
        arguments |= {"view": view, "neighbours": self.params.features.neighbours}
        patches, width = self.shape["side"] ** 2, self.shape["width"]
        size = self.summary["shards"][shard] * (2 * (patches + 1) * width + 4 * 4 * patches)
        name = f"view{view}-shard{shard:04d}"
        return Task(self.data.store.root, "extract", name, arguments, size=size)

    def mask_patches(self, name: str, listing: str, views: int) -> Task:
        return self.data.task(
            "masks",
            name,
            sources=[Input(source.location, None, source.made_by) for source in self.data.masks],
            listing=self.manifest_file(listing),
            side=self.shape["side"],
            views=views,
        )

    def _pooled_size(self, schedule: Schedule) -> int:
        """At most, the bytes of the vectors that a head is trained on."""
        budgets = {budget for epoch in schedule.budgets for budget in epoch}
        vectors = self.images * len(self.shards) * _MOST_DRAWS * len(budgets)
        return 2 * vectors * self.shape["width"]

    def _run(self, protocol: str, entry: str, seed: int) -> Run:
        params, spec, method = self.params, method_spec(entry), method_name(entry)
        weights = params.lats.model_dump(
            include={"mask_weight", "diversity_weight", "teacher_weight"}
        )
        masks = spec.masks and self.masks and {"folder": self.masks.output(), "which": spec.masks}
        setup = {
            "method": spec.target,
            "options": (weights if is_lats(spec) else {}) | spec.options,
            "seed": seed,
            "shards": [[shard.output() for shard in view] for view in self.shards],
            "targets": self.manifest_file(f"{protocol}.safetensors"),
            "masks": masks,
            "compute": self.compute,
        }

        def task(step: str, scratch: int = 0, **arguments: Any) -> Task:
            name, root = f"{protocol}-{method}-{seed}", self.data.store.root
            return Task(
                root, step, name, {"setup": setup, **arguments}, (spec.target,), scratch=scratch
            )

        training = None
        if spec.masks != "all" or self.summary["masked"][protocol] == self.images:
            schedule, optimiser = schedule_for(protocol, spec, params), params.train.model_dump()
            scratch = 0 if spec.learned else self._pooled_size(schedule)
            training = task("train", scratch, schedule=asdict(schedule), optimiser=optimiser)
        sets = [params.budgets] + ([] if params.budget in params.budgets else [[params.budget]])
        trained = training and training.output()
        predictions = [task("predict", trained=trained, budgets=budgets) for budgets in sets]
        return Run(protocol, method, seed, spec, training, predictions)
