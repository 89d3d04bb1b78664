"""The tasks for the methods inside the backbone, from forward passes to predictions."""

from dataclasses import dataclass
from typing import Any

from medtokenbudget.config import Priors
from medtokenbudget.errors import UserError
from medtokenbudget.methods import INSIDE, VANILLA, InsideSpec
from medtokenbudget.pipeline.plan_models import ModelPlan
from medtokenbudget.pipeline.tasks import Input, Job, Task


@dataclass(frozen=True)
class Cut:
    method: str
    spec: InsideSpec
    keep: float
    shards: list[Task]
    prediction: Task


class MergingPlan:
    def __init__(self, models: ModelPlan) -> None:
        self.models, self.params, self.study = models, models.params, models.study
        self.cuts: list[Cut] = []
        self.probes: list[Task] = []
        self.trials: list[Task] = []
        self.tuning: Task | None = None
        self.untuned: dict[str, dict[str, float]] = {}
        if not self.study.inside_methods:
            return
        if models.summary["reported_split"]["strict"] != "test":
            raise UserError("The methods inside the backbone need test images; this data has none.")

        everything = self._passes("vanilla", VANILLA, 1.0, "shard", models.summary["shards"])
        self.targets = models.manifest_file("strict.safetensors")
        self.probes = [self._probe(everything, seed) for seed in self.params.seeds]
        self._plan_priors()
        self._add_cut("vanilla", 1.0, everything, among=self.targets)
        for method in self.study.inside_methods:
            for keep in self.study.keeps:
                sizes = models.summary["test_shards"]
                self._add_cut(
                    method, keep, self._passes(method, INSIDE[method], keep, "test", sizes)
                )

    @property
    def fitted(self) -> list[Task]:
        """What is published with the results."""
        return [*self.probes, *filter(None, [self.tuning]), *(cut.prediction for cut in self.cuts)]

    @property
    def jobs(self) -> list[Job]:
        if not self.cuts:
            return []
        vanilla, *reduced = self.cuts
        jobs = [*map(Job.of, vanilla.shards), Job("probe", "strict", self.probes)]
        jobs += [Job("encode", f"trials-{i}", self.trials[i::2]) for i in range(2)]
        jobs += [Job.of(self.tuning)] if self.tuning else []
        for method in self.study.inside_methods:  # a job takes one shard through every `keep`
            by_shard = zip(*(cut.shards for cut in reduced if cut.method == method), strict=True)
            jobs += [Job("encode", f"{method}-{i:04d}", [*t]) for i, t in enumerate(by_shard)]
        jobs.append(Job("classify", "strict", [cut.prediction for cut in self.cuts]))
        return [job for job in jobs if job.tasks]

    def _plan_priors(self) -> None:
        search = self.params.priors
        tried = [Priors(), *search.candidates]  # ToMe comes first, for comparison only
        eligible = {
            method: own
            for method, spec in INSIDE.items()  # all, so that adding one changes no other's key
            if (own := [index for index, priors in enumerate(tried) if priors.suit(spec.priors)])
        }
        with_priors = [method for method in self.study.inside_methods if method in eligible]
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
            probe=self.probes[0].output(),
            targets=self.targets,
            rows=self.models.manifest_file("tuning-rows.json"),
        )

    def _passes(
        self, method: str, spec: InsideSpec, keep: float, listing: str, sizes: list[int]
    ) -> list[Task]:
        options: Any = self.untuned.get(method, spec.options)
        if spec.priors and self.tuning:
            options = self.tuning.output(f"{method}.json")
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

    def _probe(self, shards: list[Task], seed: int) -> Task:
        return self.models.data.task(
            "probe",
            f"strict-{seed}",
            shards=[shard.output() for shard in shards],
            targets=self.targets,
            optimiser=self.params.train.model_dump(),
            epochs=self.study.epochs.probe,
            seed=seed,
        )

    def _add_cut(
        self, method: str, keep: float, shards: list[Task], among: Input | None = None
    ) -> None:
        prediction = self.models.data.task(
            "classify",
            f"{method}-{keep:g}",
            shards=[shard.output() for shard in shards],
            probes=[probe.output() for probe in self.probes],
            among=among,
        )
        self.cuts.append(Cut(method, INSIDE.get(method, VANILLA), keep, shards, prediction))
