# What the rules share. `w` is a job's wildcards.

from functools import cache
from itertools import product

from medtokenbudget import hardware
from medtokenbudget.config import validate_params
from medtokenbudget.messages import plain_errors
from medtokenbudget.pipeline import fingerprints, notices, store, workspace
from medtokenbudget.pipeline.store import RECEIPT
from medtokenbudget.pipeline.workspace import ALWAYS, frozen
from medtokenbudget.project import home, locate
from medtokenbudget.settings import StudySettings

with plain_errors():
    workspace.open_for_run()
    config = frozen(lambda: config)()
    PARAMS = validate_params(config)
    store.open_store(home() / PARAMS.store.expanduser())


@cache
@plain_errors()
def settings(name):
    return StudySettings(validate_params(config | {"study": name}), frozen(hardware.resolve))


GPUS = int(settings(PARAMS.chosen[0]).compute["device"] == "cuda")
THREADS, VIEWS = PARAMS.compute.threads, PARAMS.features.views + 1
PASS_THREADS = max(THREADS, 4 * GPUS)  # they decode images for the card
TRAINED = "model.safetensors", "history.json", RECEIPT


wildcard_constraints:
    study="|".join(PARAMS.studies),
    file=r"[^/]+",
    method=r"\w+",
    split="all|test|tuning",
    part="val|test",
    runtime="torch|onnx|int8",
    protocol="paper|strict",
    seed=r"\d+",
    shard=r"\d+",
    at="budgets?",
    fold=r"(?:-fold\d+)?",  # empty without folds
    external=r"(?:-external-\w+)?",  # empty for the study's own images


def study(w):
    return settings(w.study)


def method(w):
    return study(w).method(w.method)


# Names the step that a rule calls, and reruns the rule when what that imports changes.
code = frozen(plain_errors()(fingerprints.fingerprint))
content = frozen(plain_errors()(lambda path: store.content(locate(path))))


def method_code(step):
    """The same, for a step that loads the job's method."""
    return lambda w: code(step, method(w).spec.target)


def watch(*paths):
    """Reruns a rule when a user's file or folder changes. As an input, an older file would not."""
    return {str(path): content(str(path)) for path in paths}


def on_device(mem_mb, minutes, gpu_mb):
    """Resources. `minutes` are on a CPU and on a card, and matter only on a cluster."""
    if GPUS:  # CUDA's libraries and pinned buffers take memory of the machine too
        return dict(mem_mb=mem_mb + 1500, runtime=minutes[1], gpu=1, gpu_mb=gpu_mb)
    return dict(mem_mb=mem_mb, runtime=minutes[0])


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
    """Of the job's backbone: the study's, unless its method has one of its own."""
    has_own = w.get("method") and method(w).has_own_backbone
    return prepared(w, "backbones/{method}/weights.json" if has_own else "backbone/weights.json")
