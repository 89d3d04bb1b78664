"""The tasks for the methods inside the backbone, from forward passes to predictions."""

import json
import logging
from dataclasses import dataclass
from itertools import product
from typing import Any

from medtokenbudget.config import Priors
from medtokenbudget.errors import UserError
from medtokenbudget.methods import EARLY, INSIDE, REFITTED, VANILLA, InsideSpec
from medtokenbudget.pipeline.plan_models import ModelPlan
from medtokenbudget.pipeline.tasks import Job, Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cut:
    method: str
    spec: InsideSpec
    keep: float
    shards: list[Task]
    probes: list[Task]  # by seed
    prediction: Task


class MergingPlan:
    def __init__(self, models: ModelPlan) -> None:
        self.models, self.params, self.study = models, models.params, models.study
        self.cuts: list[Cut] = []
        self.trials: list[Task] = []
        self.tuning: Task | None = None
        self.untuned: dict[str, dict[str, float]] = {}
        self.methods = self.study.inside_methods
        self.scorer = self._scorer() if EARLY in self.methods else None
        if EARLY in self.methods and not self.scorer:
            self.methods = [method for method in self.methods if method not in REFITTED]
            log.warning("Note: without training masks, %s and its control are left out.", EARLY)
        if not (self.methods or models.runs):
            raise UserError("Every one of this study's methods needs masks, and it has none.")
        if not self.methods:
            return
        if models.summary["reported_split"]["strict"] != "test":
            raise UserError("The methods inside the backbone need test images; this data has none.")

        self.targets = models.manifest_file("strict.safetensors")
        self._add_cut("vanilla", VANILLA, 1.0)
        self._plan_priors()
        for method, keep in product(self.methods, self.study.keeps):
            self._add_cut(method, INSIDE[method], keep)

    @property
    def fitted(self) -> list[Task]:
        """What is published with the results."""
        probes = dict.fromkeys(probe for cut in self.cuts for probe in cut.probes)
        predictions = [cut.prediction for cut in self.cuts]
        return [*probes, *filter(None, [self.tuning, self.scorer]), *predictions]

    @property
    def jobs(self) -> list[Job]:
        if not self.cuts:
            return []
        vanilla, *reduced = self.cuts
        jobs = [*map(Job.of, vanilla.shards), Job("probe", "strict", vanilla.probes)]
        jobs += [Job("encode", f"trials-{i}", self.trials[i::2]) for i in range(2)]
        jobs += [Job.of(self.tuning)] if self.tuning else []
        if self.scorer:
            masks = self.scorer.arguments["masks"].made_by
            jobs.append(Job("scorer", EARLY, [masks, self.scorer]))
        for method in self.methods:
            cuts = [cut for cut in reduced if cut.method == method]
            by_shard = zip(*(cut.shards for cut in cuts), strict=True)  # each through every `keep`
            jobs += [Job("encode", f"{method}-{i:04d}", [*t]) for i, t in enumerate(by_shard)]
            if method in REFITTED:
                jobs.append(Job("probe", method, [probe for cut in cuts for probe in cut.probes]))
        jobs.append(Job("classify", "strict", [cut.prediction for cut in self.cuts]))
        return [job for job in jobs if job.tasks]

    def _scorer(self) -> Task | None:
        """One serves all seeds and keeps. None if no training image shows its mask."""
        models = self.models
        if not json.loads((models.data.manifest.entry / "shown.json").read_bytes()):
            return None
        arguments = models.forward_pass("shown.json")
        del arguments["compute"]
        masks = models.mask_patches("shown", "shown-masks.json", views=1)
        return models.data.task("scorer", EARLY, masks=masks.output(), **arguments)

    def _plan_priors(self) -> None:
        search = self.params.priors
        tried = [Priors(), *search.candidates]  # ToMe comes first, for comparison only
        eligible = {
            method: own
            for method, spec in INSIDE.items()  # all, so that adding one changes no other's key
            if (own := [index for index, priors in enumerate(tried) if priors.suit(spec.priors)])
        }
        with_priors = [method for method in self.methods if method in eligible]
        if not (self.study.tune_priors and with_priors):
            self.untuned = {
                method: tried[eligible[method][0]].model_dump() for method in with_priors
            }
            return
        settings, size = [p.model_dump() for p in tried], min(search.images, self.models.images)
        self.trials = [
            self._encode("trial", INSIDE["tome"], own, search.keep, "tuning.json", size)
            for own in settings
        ]
        self.tuning = self.models.data.task(
            "tune",
            "priors",
            trials=[*zip(settings, (trial.output() for trial in self.trials), strict=True)],
            eligible=eligible,
            probe=self.cuts[0].probes[0].output(),
            targets=self.targets,
            rows=self.models.manifest_file("tuning-rows.json"),
        )

    def _passes(
        self, method: str, spec: InsideSpec, keep: float, listing: str, sizes: list[int]
    ) -> list[Task]:
        options: Any = self.untuned.get(method, spec.options)
        if spec.priors and self.tuning:
            options = self.tuning.output(f"{method}.json")
        if method == EARLY and self.scorer:
            options = {"scorer": self.scorer.output("scorer.safetensors")}
        shards = {f"{listing}-{index:04d}": size for index, size in enumerate(sizes)}
        return [
            self._encode(f"{method}-{keep:g}-{shard}", spec, options, keep, f"{shard}.json", size)
            for shard, size in shards.items()
        ]

    def _encode(
        self, name: str, spec: InsideSpec, options: Any, keep: float, listing: str, images: int
    ) -> Task:
        models = self.models
        arguments = {"method": spec.target, "options": options, "keep": keep}
        size = images * (4 * models.shape["width"] + 6 * models.shape["side"] ** 2)
        arguments |= models.forward_pass(listing)
        return Task(models.data.store.root, "encode", name, arguments, (spec.target,), size)

    def _probe(self, name: str, shards: list[Task], seed: int) -> Task:
        return self.models.data.task(
            "probe",
            f"{name}-{seed}",
            shards=[shard.output() for shard in shards],
            targets=self.targets,
            optimiser=self.params.train.model_dump(),
            epochs=self.study.epochs.probe,
            seed=seed,
        )

    def _add_cut(self, method: str, spec: InsideSpec, keep: float) -> None:
        name, summary, among = f"{method}-{keep:g}", self.models.summary, None
        if spec.refitted:  # a classifier is fitted on it, so every image takes the pass
            shards = self._passes(method, spec, keep, "shard", summary["shards"])
            label, among = "strict" if spec is VANILLA else name, self.targets
            probes = [self._probe(label, shards, seed) for seed in self.params.seeds]
        else:
            shards = self._passes(method, spec, keep, "test", summary["test_shards"])
            probes = self.cuts[0].probes
        prediction = self.models.data.task(
            "classify",
            name,
            shards=[shard.output() for shard in shards],
            probes=[probe.output() for probe in probes],
            among=among,
        )
        self.cuts.append(Cut(method, spec, keep, shards, probes, prediction))
