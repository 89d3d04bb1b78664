"""The tasks that export models: the first seed's, under `strict` where it ran, at `budget`."""

from typing import Any

from medtokenbudget.evaluation.provenance import headline_keep
from medtokenbudget.methods import EARLY, METHODS
from medtokenbudget.pipeline.plan_merging import MergingPlan
from medtokenbudget.pipeline.plan_models import ModelPlan
from medtokenbudget.pipeline.tasks import Input, Job, Task

# One needs a mask and the other draws at random, so neither has an answer for a new image.
_NOT_EXPORTED = ("oracle", "random")


def plan_exports(models: ModelPlan, merging: MergingPlan, origin: str) -> Job:
    """Its first task reads the backbone. Each of the others is named after its method."""
    data, params, study = models.data, models.params, models.study
    backbone = {"backbone": data.backbone.output(), "image_size": study.image_size}
    colours = data.task("normalisation", "backbone", **backbone)
    preprocessing = {"image_size": study.image_size, "neighbours": params.features.neighbours}
    checksums = {name: digest for name, digest in models.weights.items() if name != "shape.json"}

    def export(
        method: str, weights: list[Input], options: Any, budget: float, protocol: str
    ) -> Task:
        card = {
            "method": method,
            "budget": budget,
            "classes": models.summary["classes"],
            "backbone": {
                "name": study.backbone,
                "revision": study.revision,
                "checksums": checksums,
            },
            "preprocessing": preprocessing,
            "precision": models.compute["precision"],
            "trained_on": {"data": study.title, "origin": origin, "protocol": protocol},
        }
        arguments = {"weights": weights, "card": card, "options": options}
        return data.task(
            "export", method, normalisation=colours.output("normalisation.json"), **arguments
        )

    tasks, protocol = [colours], max(study.protocols, default="strict")
    for run in models.runs:
        exported = run.method in METHODS and run.method not in _NOT_EXPORTED
        if exported and run.training and (run.protocol, run.seed) == (protocol, params.seeds[0]):
            weights = [run.training.output("model.safetensors")]
            options = run.training.arguments["setup"]["options"]
            tasks.append(export(run.method, weights, options, params.budget, protocol))
    for cut in merging.cuts:
        if cut.keep in (1.0, headline_keep(study.keeps, params.budget)):
            weights = [cut.probes[0].output("probe.safetensors")]
            options = cut.shards[0].arguments["options"]
            if cut.method == EARLY:
                weights, options = [*weights, options["scorer"]], {}
            tasks.append(export(cut.method, weights, options, cut.keep, "strict"))
    return Job("export", params.study, tasks)
