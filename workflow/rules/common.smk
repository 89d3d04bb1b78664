# What the rules share. `w` is a job's wildcards.

from functools import cache
from itertools import product

from medtokenbudget.config import validate_params
from medtokenbudget.messages import plain_errors
from medtokenbudget.pipeline import fingerprints, notices, store, workspace
from medtokenbudget.pipeline.dvc import home, locate
from medtokenbudget.pipeline.settings import MethodSettings, StudySettings
from medtokenbudget.pipeline.store import RECEIPT
from medtokenbudget.pipeline.workspace import ALWAYS, frozen

with plain_errors():
    workspace.open_for_run()
    config = frozen(lambda: config)()
    PARAMS = validate_params(config)
    store.open_store(home() / PARAMS.store.expanduser())

settings = cache(
    plain_errors()(lambda name: StudySettings(validate_params(config | {"study": name})))
)
GPUS = int(settings(PARAMS.chosen[0]).compute["device"] == "cuda")
THREADS = PARAMS.compute.threads
PASS_THREADS = max(THREADS, 4 * GPUS)  # they decode images for the card
CUDA_MB = 1500 * GPUS  # of the machine's memory, for CUDA's libraries and pinned buffers
LIGHT = {"mem_mb": 1000, "runtime": 120}  # in minutes, which matter only on a cluster
VIEWS = PARAMS.features.views + 1
PREDICTED = "predictions.safetensors", "run.json", "curves.json", RECEIPT  # by every kind of model


wildcard_constraints:
    study="|".join(PARAMS.studies),
    file=r"[^/]+",
    method=r"\w+",
    split="all|test|tuning",
    protocol="paper|strict",
    seed=r"\d+",
    view=r"\d+",
    shard=r"\d+",
    pixels=r"\d+",
    runtime="torch|onnx|int8",
    part="val|test",
    at="budgets?",
    fold=r"(?:-fold\d+)?",  # empty without folds
    external=r"(?:-external-\w+)?",  # empty for the study's own images


def study(w) -> StudySettings:
    return settings(w.study)


def method(w) -> MethodSettings:
    return MethodSettings(study(w), w.method)


_fingerprint = frozen(plain_errors()(fingerprints.fingerprint))
_content = frozen(plain_errors()(lambda path: store.content(locate(path))))


def code(step, *methods):
    """Names the step that a rule calls, and reruns the rule when what that imports changes."""
    return _fingerprint(step, *methods)


def method_code(step):
    """The same, for a step that loads the job's method."""
    return lambda w: code(step, method(w).spec.target)


def watch(*paths):
    """Reruns a rule when a user's file or folder changes. As an input, an older file would not."""
    return {str(path): _content(str(path)) for path in paths}


def output_of(rule, w, **ranges):
    """The first output of a rule's jobs. They have the wildcards `w`, but for those in `ranges`."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in ranges.items()}
    jobs = (dict(w.items()) | dict(zip(lists, values)) for values in product(*lists.values()))
    return [str(rule.output[0]).format(**job) for job in jobs]


def one(paths):
    """The only one, or none."""
    return paths[0] if paths else []


def receipts(paths):
    """They stay when features are reclaimed. Snakemake sees no staleness across a missing file."""
    return [str(Path(path).with_name(RECEIPT)) for path in paths]


def prepared(w, name):
    """A file of the manifest or the backbone. No rule names it, so it counts by its content.

    So a new label extracts no features again, and studies of the same images share theirs.
    """
    checkpoints.manifest.get(study=w.study)
    return f"work/{w.study}/{name.format_map(w)}"


def listed(name):
    return lambda w: prepared(w, f"manifest/{name}")


def weights(w):
    return prepared(w, "backbone/weights.json")
