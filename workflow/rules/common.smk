# What the rules share. `w` is a job's wildcards, and a rule's docstring is what a run says of it.

import logging
import shlex
from dataclasses import asdict
from functools import cache, partial
from itertools import product
from types import SimpleNamespace

from medtokenbudget.config import validate_params
from medtokenbudget.data.parts import fold_number
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import (
    PUBLISHED,
    REPORTED_TABLES,
    RESULT_FILES,
    timings_in,
)
from medtokenbudget.hardware.footprint import fine_tuning_mb, head_mb, pass_mb
from medtokenbudget.messages import plain_errors
from medtokenbudget.methods.registry import TRIAL, UNREDUCED, with_scorers
from medtokenbudget.pipeline.engine import Engine
from medtokenbudget.pipeline.keyed import Files, Keyed
from medtokenbudget.pipeline.narration import Narrator
from medtokenbudget.pipeline.placement import Placement
from medtokenbudget.pipeline.record import code_behind
from medtokenbudget.pipeline.running import Running
from medtokenbudget.pipeline.settings import MethodSettings, StudySettings
from medtokenbudget.seeding import seed_for
from medtokenbudget.training.protocols import schedule_for

PARAMS = plain_errors()(validate_params)(config)
COMPUTE = StudySettings(PARAMS).compute
GPUS = int(COMPUTE["device"] == "cuda")
LIGHT = {"mem_mb": 1000, "runtime": 120}  # in minutes, which matter only on a cluster
VIEWS = PARAMS.features.views + 1
PYTHON = f"{shlex.quote(sys.executable)} -P -m medtokenbudget.pipeline"
STEP = f"{PYTHON}.worker {{log:q}} {{output:q}}"
ON_CARD = f"{PYTHON}.on_card {{resources.gpu_mb}} " * GPUS
LOGGED = "2>&1 | tee {log:q}"

settings = cache(lambda name: StudySettings(validate_params(config | {"study": name})))
note = cache(logging.getLogger("medtokenbudget").warning)
keyed = Keyed(Engine(workflow, checkpoints), PARAMS.store, PARAMS.study)
stored, made_by, content_of = keyed.stored, keyed.made_by, keyed.content_of
files = partial(Files, keyed)
running = Running(keyed, settings)
narrator = Narrator(keyed.engine, running.conclude)
placement = Placement(keyed.engine, COMPUTE["device"], COMPUTE["threads"])
host_mb, card_mb, together = placement.host_mb, placement.card_mb, placement.together
keyed.on_planning = placement.set_totals


wildcard_constraints:
    key="[0-9a-f]{16}",
    study="|".join(PARAMS.studies),
    method=r"\w+",
    split="all|test|tuning",
    protocol="paper|strict",
    seed=r"\d+",
    shard=r"\d+",
    size=r"\d+",
    runtime="torch|onnx|int8",
    part="val|test",
    at="budgets?",
    fold=r"(?:-fold\d+)?",  # empty without folds
    external=r"(?:-external-\w+)?",  # empty for the study's own images


def study(w) -> StudySettings:
    return settings(w.study)


def method(w) -> MethodSettings:
    return MethodSettings(study(w), w.method)


def summary(w) -> dict:
    """What the manifest and the backbone turned out to be."""
    return keyed.read("manifest", "summary.json", w) | keyed.read("backbone", "shape.json", w)


def shards(w, listing: str) -> list[str]:
    return [f"{index:04d}" for index in range(len(summary(w)["shards"][listing]))]


def listing(w) -> str:
    """The manifest's name for the images of a pass."""
    return w.split + (w.external if w.split == "all" else w.fold)


def tested_on(w) -> str:
    """The manifest's file for the images that a prediction is of."""
    return f"{run_of(w)['protocol']}{'' if w.external else w.fold}.safetensors"


def seed(w) -> int:
    """Each fold has its own draws, because intervals take the folds' runs to be independent."""
    return seed_for(w.seed, w.fold) if w.fold else int(w.seed)


def run_of(w) -> dict:
    """In results, an external set stands in the place of a protocol."""
    protocol = w.external[1:] or getattr(w, "protocol", "strict")
    return {"protocol": protocol, "name": w.method, "seeds": PARAMS.seeds}


def runs_after(w) -> list[SimpleNamespace]:
    """The wildcards of each method after the backbone that the data allows, under each protocol."""
    runs = []
    for protocol in study(w).given.protocols:
        for name in study(w).after:
            if study(w).given.specs[name].masks == "all" and not summary(w)["masked"][protocol]:
                note(f"Note: without masks, the {name} and the lesion measures are left out.")
            else:
                runs.append(SimpleNamespace(study=w.study, protocol=protocol, method=name))
    return runs


def runs_within(w) -> list[SimpleNamespace]:
    """The same for the unreduced model, and the methods before and inside the backbone."""
    names, scored = study(w).within, with_scorers(study(w).given.specs)
    shown = (keyed.read("manifest", f"shown{fold}.json", w) for fold in study(w).folds("strict"))
    if scored and not all(shown):
        note(f"Note: without training masks, these are left out: {', '.join(scored)}.")
        names = [name for name in names if name not in scored]
    if not (names or runs_after(w)):
        raise UserError("Every one of this study's methods needs masks, and it has none.")
    if names and summary(w)["reported_split"]["strict"] != "test":
        raise UserError("The methods inside the backbone need test images; this data has none.")
    for name, own in study(w).given.fine_tuning.items():
        if (own.blocks or 0) > (depth := summary(w)["depth"]):
            raise UserError(f"{name} asks for {own.blocks} blocks, but the backbone has {depth}.")
    names = names and [UNREDUCED, *names]
    return [SimpleNamespace(study=w.study, protocol="strict", method=name) for name in names]


def deployments(w) -> list[SimpleNamespace]:
    """The wildcards of each model on the frontier, in each runtime."""
    names = study(w).given.frontier or study(w).given.deployable
    if summary(w)["reported_split"].get("strict") != "test":
        raise UserError("Models are timed and scored under `strict`, and need test images.")
    ran = {run.method for run in runs_after(w) + runs_within(w)}
    if not (names := [name for name in names if name in ran]):
        raise UserError("There is nothing to time: the study exports no model for its frontier.")
    jobs = product(names, ("torch", "onnx", "int8"))
    return [SimpleNamespace(study=w.study, method=name, runtime=runtime) for name, runtime in jobs]


def timed_anew(name: str):
    """The input of a rule that times. Its file has no key, so it is made whenever it is asked for."""

    def results(w) -> str:
        if keyed.engine.plans:
            keyed.engine.force(Path("results", w.study, name))
        return f"results/{w.study}/provenance.json"

    return results


def tests_of(runs):
    """Each run in each fold. Under `strict`, its first fold also meets each external set."""

    def tests(w):
        for run in runs(w):
            folds = study(w).folds(run.protocol)
            yield from (SimpleNamespace(**vars(run), fold=fold, external="") for fold in folds)
            if run.protocol == "strict" and method(run).spec.role != "ceiling":
                for external in study(w).external:
                    yield SimpleNamespace(**vars(run), fold=folds[0], external=external)

    return tests


def passes(w) -> list[SimpleNamespace]:
    """The wildcards of the backbone's passes behind a classifier. Folds share what they can."""
    external = getattr(w, "external", "")
    job = SimpleNamespace(study=w.study, method=w.method, external=external)
    job.split = "all" if external else method(w).split
    own = job.split == "test" or method(w).spec.has_scorer or method(w).tuned
    job.fold = w.fold if own else ""
    return [SimpleNamespace(**vars(job), shard=shard) for shard in shards(w, listing(job))]


def is_trained(w) -> bool:
    """A method that reads every mask has a head only if every image has one."""
    return method(w).spec.masks != "all" or summary(w)["masked"][w.protocol] == summary(w)["images"]


def variants(w) -> list[tuple[float, dict]]:
    if w.split == "tuning":
        return [(PARAMS.priors.keep, priors) for priors in study(w).tried]
    return [(keep, method(w).options) for keep in method(w).keeps]


def by_kind(after: Files, frozen: Files, fine_tuned: Files) -> Files:
    """Whichever suits the method: those before and inside the backbone are of two kinds."""
    within = lambda w: fine_tuned if method(w).fine_tuned else frozen
    return files(lambda w: (after if method(w).spec.after else within(w)).find(w))


def exported(found: Files) -> Files:
    """That of the first seed and fold."""
    return files(lambda w: found.find(SimpleNamespace(**vars(w), **method(w).exported)))


def record(w) -> dict:
    inputs = {name: keyed.own(name).identity for name in study(w).own_files}
    code = code_behind(keyed.entry("evaluate", {"study": w.study}))
    return study(w).record | {"inputs": inputs, "methods": study(w).methods} | code


def for_pass(w) -> int:
    """Megabytes of a card."""
    return pass_mb(backbone_bytes(w))


def for_fine_tuning(w) -> int:
    own, shape = method(w), summary(w)
    tokens = own.candidate.batch_size * shape["side"] ** 2
    tokens *= own.candidate.keep if own.spec.stage == "before" else 1
    return fine_tuning_mb(
        backbone_bytes(w), round(tokens), shape["width"], own.blocks or shape["depth"]
    )


def for_head(w) -> int:
    batch = study(w).optimiser(w.protocol)["batch_size"]
    return head_mb(batch, summary(w)["side"] ** 2, summary(w)["width"])


def bytes_an_image(w) -> int:
    patches, width = summary(w)["side"] ** 2, summary(w)["width"]
    return 2 * (patches + 1) * width + 16 * patches


def feature_bytes(w) -> int:
    return summary(w)["shards"][f"all{w.external}"][int(w.shard)] * bytes_an_image(w)


def view_bytes(w) -> int:
    return summary(w)["images"] * bytes_an_image(w)


def pixel_bytes(w) -> int:
    return summary(w)["shards"][f"all{w.external}"][int(w.shard)] * 3 * int(w.size) ** 2


def backbone_bytes(w) -> int:
    backbone = keyed.entry("backbone", {"study": w.study}).folder
    return sum(file.stat().st_size for file in backbone.iterdir())


def encoded_bytes(w) -> int:
    each = 4 * summary(w)["width"] + 6 * summary(w)["side"] ** 2
    each = len(variants(w)) * each * (method(w).spec.looks or 1)
    if method(w).spec.learns_pooling:
        each += int(sum(method(w).keeps) * bytes_an_image(w))
    return summary(w)["shards"][listing(w)][int(w.shard)] * each


def pooled_bytes(w) -> int:
    """At most, those of the vectors that a head is trained on: a random method has four draws."""
    schedule = schedule_for(w.protocol, method(w).spec, study(w).params)
    budgets = {budget for epoch in schedule.budgets for budget in epoch}
    return 2 * summary(w)["width"] * summary(w)["images"] * VIEWS * 4 * len(budgets)
