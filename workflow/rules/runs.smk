# Which jobs a study has. That follows from its settings and, once it is made, its manifest.

from medtokenbudget.hardware.footprint import pass_mb
from medtokenbudget.seeding import seed_for
from medtokenbudget.settings import read_summary


class Job(dict):
    """Wildcards, read as Snakemake's are."""

    __getattr__ = dict.__getitem__


def summary(w):
    """What the data and the backbone turned out to be."""
    return read_summary(Path(prepared(Job(study=w.study), "")))


def shards(w, listing):
    return [f"{index:04d}" for index in range(summary(w)["shards"][listing])]


def seed(w):
    """Each fold has its own draws, because intervals take the folds' runs to be independent."""
    return seed_for(w.seed, w.fold) if w.fold else int(w.seed)


def pass_on_card(w):
    return pass_mb(summary(w)["bytes"])


@plain_errors()
def runs(w):
    allowed = study(w).runs(summary(w), notices.say)
    return [Job(study=w.study, protocol=protocol, method=name) for protocol, name in allowed]


def tests(w):
    """Each run in each fold. Under `strict`, its first fold also meets each external set."""
    for run in runs(w):
        if method(run).frontier_only:
            continue
        folds = study(w).folds(run.protocol)
        yield from (Job(run, fold=fold, external="") for fold in folds)
        if run.protocol == "strict" and method(run).spec.role != "ceiling":
            yield from (Job(run, fold=folds[0], external=name) for name in study(w).external)


def for_tests(*functions):
    """An input function: what these give for every test of the study, each file once."""
    return lambda w: [*{path: None for job in tests(w) for of in functions for path in of(job)}]
