# Which jobs a study has. That follows from its settings and, once it is made, its manifest.

import json

from medtokenbudget.backbone.own_head import OwnHead
from medtokenbudget.data.parts import fold_number
from medtokenbudget.errors import UserError
from medtokenbudget.hardware.footprint import pass_mb
from medtokenbudget.methods.registry import UNREDUCED, with_scorers
from medtokenbudget.seeding import seed_for


class Job(dict):
    """Wildcards, read as Snakemake's are."""

    __getattr__ = dict.__getitem__


def read(w, name):
    return _parsed(prepared(Job(study=w.study), name))


@cache
def _parsed(path):
    return json.loads(Path(path).read_bytes())


def summary(w):
    """What the data and the backbone turned out to be."""
    return read(w, "manifest/summary.json") | read(w, "backbone/shape.json")


def shards(w, listing):
    return [f"{index:04d}" for index in range(len(summary(w)["shards"][listing]))]


def tested_on(w):
    """The manifest's targets for the images that a prediction is of."""
    name = w.external[1:] or w.get("protocol", "strict") + w.fold
    return prepared(w, f"manifest/{name}.safetensors")


def seed(w):
    """Each fold has its own draws, because intervals take the folds' runs to be independent."""
    return seed_for(w.seed, w.fold) if w.fold else int(w.seed)


def run_of(w):
    """What a prediction says of itself. An external set stands in the place of a protocol."""
    protocol = w.external[1:] or w.get("protocol", "strict")
    run = dict(protocol=protocol, name=w.method, seeds=study(w).seeds)
    return dict(run=run, fold=fold_number(w.fold))


def own_head(w):
    """With `keep_head`: which of the checkpoint's outputs stands for each of the data's classes."""
    if study(w).given.keep_head:
        head = OwnHead(**read(w, "backbone/head.json"))
        return head.output_of(summary(w)["classes"], study(w).given.head_classes)


def weight_bytes(w):
    return sum(file.stat().st_size for file in Path(weights(w)).parent.iterdir())


def card_mb_of_pass(w):
    return GPUS and pass_mb(weight_bytes(w))


def runs_after(w):
    """Each method after the backbone that the data allows, under each protocol."""
    runs = []
    for protocol, name in product(study(w).given.protocols, study(w).after):
        if study(w).given.specs[name].masks == "all" and not summary(w)["masked"][protocol]:
            notices.say(f"Note: without masks, the {name} and the lesion measures are left out.")
        else:
            runs.append(Job(study=w.study, protocol=protocol, method=name))
    return runs


@plain_errors()
def runs_within(w):
    """The unreduced model, and the methods before and inside the backbone that the data allows."""
    names, scored = study(w).within, with_scorers(study(w).given.specs)
    shown = (read(w, f"manifest/shown{fold}.json") for fold in study(w).folds("strict"))
    if scored and not all(shown):
        notices.say(f"Note: without training masks, these are left out: {', '.join(scored)}.")
        names = [name for name in names if name not in scored]
    if not (names or runs_after(w)):
        raise UserError("Every one of this study's methods needs masks, and it has none.")
    if names and summary(w)["reported_split"]["strict"] != "test":
        raise UserError("The methods inside the backbone need test images; this data has none.")
    for name, candidate in study(w).given.fine_tuning.items():
        if (candidate.blocks or 0) > (depth := summary(w)["depth"]):
            raise UserError(f"{name} asks for {candidate.blocks} blocks; the backbone has {depth}.")
    own_head(w)  # a head that does not fit stops the run before any encoding
    names = names and [UNREDUCED, *names]
    return [Job(study=w.study, protocol="strict", method=name) for name in names]


def runs(w):
    return runs_after(w) + runs_within(w)


def tests(w):
    """Each run in each fold. Under `strict`, its first fold also meets each external set."""
    for run in runs(w):
        folds = study(w).folds(run.protocol)
        yield from (Job(run, fold=fold, external="") for fold in folds)
        if run.protocol == "strict" and method(run).spec.role != "ceiling":
            yield from (Job(run, fold=folds[0], external=name) for name in study(w).external)


def for_tests(*functions):
    """An input function: what these give for every test of the study, each file once."""
    return lambda w: [*{path: None for job in tests(w) for of in functions for path in of(job)}]
