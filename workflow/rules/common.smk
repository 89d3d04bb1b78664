# What the rules share. `w` is a job's wildcards, and a rule's docstring is what a run says of it.

import logging
import shlex
from dataclasses import asdict
from functools import cache, partial
from types import SimpleNamespace

from medtokenbudget.config import validate_params
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import PUBLISHED, REPORTED_TABLES, SPEED
from medtokenbudget.hardware.footprint import head_mb, pass_mb
from medtokenbudget.messages import plain_errors
from medtokenbudget.methods.registry import TRIAL, UNREDUCED, with_scorers
from medtokenbudget.pipeline.engine import Engine
from medtokenbudget.pipeline.keyed import Files, Keyed
from medtokenbudget.pipeline.narration import Narrator
from medtokenbudget.pipeline.placement import Placement
from medtokenbudget.pipeline.record import code_behind
from medtokenbudget.pipeline.running import Running
from medtokenbudget.pipeline.settings import MethodSettings, StudySettings
from medtokenbudget.training.protocols import schedule_for

PARAMS = plain_errors()(validate_params)(config)
COMPUTE = StudySettings(PARAMS).compute
GPUS = int(COMPUTE["device"] == "cuda")
LIGHT = {"mem_mb": 1000, "runtime": 120}  # in minutes, which matter only on a cluster
VIEWS = PARAMS.features.views + 1
RESULT_FILES = [*REPORTED_TABLES, "predictions.csv", "metrics.json"]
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


def study(w) -> StudySettings:
    return settings(w.study)


def method(w) -> MethodSettings:
    return MethodSettings(study(w), w.method)


def summary(w) -> dict:
    """What the manifest and the backbone turned out to be."""
    return keyed.read("manifest", "summary.json", w) | keyed.read("backbone", "shape.json", w)


def shards(w, split: str) -> list[str]:
    return [f"{index:04d}" for index in range(len(summary(w)["shards"][split]))]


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
    if scored and not keyed.read("manifest", "shown.json", w):
        note(f"Note: without training masks, {' and '.join(scored)} are left out.")
        names = [name for name in names if name not in scored]
    if not (names or runs_after(w)):
        raise UserError("Every one of this study's methods needs masks, and it has none.")
    if names and summary(w)["reported_split"]["strict"] != "test":
        raise UserError("The methods inside the backbone need test images; this data has none.")
    return [SimpleNamespace(study=w.study, method=name) for name in names and [UNREDUCED, *names]]


def is_trained(w) -> bool:
    """A method that reads every mask has a head only if every image has one."""
    return method(w).spec.masks != "all" or summary(w)["masked"][w.protocol] == summary(w)["images"]


def variants(w) -> list[tuple[float, dict]]:
    if w.split == "tuning":
        return [(PARAMS.priors.keep, priors) for priors in study(w).tried]
    return [(keep, method(w).options) for keep in method(w).keeps]


def record(w) -> dict:
    inputs = {name: keyed.own(name).identity for name in study(w).own_files}
    code = code_behind(keyed.entry("evaluate", {"study": w.study}))
    return study(w).record | {"inputs": inputs, "methods": study(w).methods} | code


def for_pass(w) -> int:
    """Megabytes of a card."""
    backbone = keyed.entry("backbone", {"study": w.study}).folder
    return pass_mb(sum(file.stat().st_size for file in backbone.iterdir()))


def for_head(w) -> int:
    return head_mb(PARAMS.train.batch_size, summary(w)["side"] ** 2, summary(w)["width"])


def bytes_an_image(w) -> int:
    patches, width = summary(w)["side"] ** 2, summary(w)["width"]
    return 2 * (patches + 1) * width + 16 * patches


def feature_bytes(w) -> int:
    return summary(w)["shards"]["all"][int(w.shard)] * bytes_an_image(w)


def view_bytes(w) -> int:
    return summary(w)["images"] * bytes_an_image(w)


def encoded_bytes(w) -> int:
    each = 4 * summary(w)["width"] + 6 * summary(w)["side"] ** 2
    return summary(w)["shards"][w.split][int(w.shard)] * len(variants(w)) * each


def pooled_bytes(w) -> int:
    """At most, those of the vectors that a head is trained on: a random method has four draws."""
    schedule = schedule_for(w.protocol, method(w).spec, study(w).params)
    budgets = {budget for epoch in schedule.budgets for budget in epoch}
    return 2 * summary(w)["width"] * summary(w)["images"] * VIEWS * 4 * len(budgets)
