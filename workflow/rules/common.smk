# What the rules share. `w` is a job's wildcards.

import logging
import shlex
from dataclasses import asdict
from functools import cache
from types import SimpleNamespace

from rich.filesize import decimal

from medtokenbudget import hardware
from medtokenbudget.config import Params, Priors, Study, validate_params
from medtokenbudget.data.catalogue import CATALOGUE, OFFICIAL, is_url
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import PUBLISHED, REPORTED_TABLES, SPEED
from medtokenbudget.evaluation.provenance import find_results, refuse_unfinished
from medtokenbudget.messages import plain_errors
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.methods.priors import choose
from medtokenbudget.methods.registry import METHODS, UNREDUCED, with_scorers
from medtokenbudget.methods.spec import Spec
from medtokenbudget.pipeline.dvc import refuse_undeclared_inputs
from medtokenbudget.pipeline.engine import Engine
from medtokenbudget.pipeline.keyed import Keyed
from medtokenbudget.pipeline.keys import Input
from medtokenbudget.pipeline.narration import Narrator
from medtokenbudget.pipeline.publishing import STAGES
from medtokenbudget.pipeline.record import code_behind, note_other_making
from medtokenbudget.pipeline.running import Running
from medtokenbudget.pipeline.store import Store
from medtokenbudget.project import PROJECT
from medtokenbudget.training.protocols import schedule_for
from medtokenbudget.training.schedules import Schedule

PARAMS = plain_errors()(validate_params)(config)
DEVICE, PRECISION = hardware.resolve(PARAMS.compute.device, PARAMS.compute.precision)
COMPUTE = {"device": DEVICE, "precision": PRECISION, "threads": PARAMS.compute.threads}
GPUS = int(DEVICE == "cuda")
VIEWS = PARAMS.features.views + 1
CANDIDATES = [priors.model_dump() for priors in PARAMS.priors.candidates]
TRIED = [Priors().model_dump(), *CANDIDATES]  # no priors come first, for comparison only
RESULT_FILES = [*REPORTED_TABLES, "predictions.csv", "metrics.json"]
MOST_DRAWS = 4  # of pooled vectors that a random method keeps per training image

PYTHON = f"{shlex.quote(sys.executable)} -P -m medtokenbudget"
STEP = f"{PYTHON}.pipeline.worker {{log:q}} {{output:q}}"
PUBLISH = f"{PYTHON}.pipeline.publishing {{params.study}} {{input:q}} --stages {{params.stages}}"
LOGGED = " 2>&1 | tee {log:q}"

# A queued or temporary experiment runs in a copy, but shares the checkout's data and store.
home = Path(os.getenv("DVC_ROOT", ".")).absolute()
root = Path(os.path.normpath(home / PARAMS.store.expanduser()))
store = Store(root.relative_to(Path.cwd()) if root.is_relative_to(Path.cwd()) else root)
keyed = Keyed(Engine(workflow, checkpoints), store, home, PARAMS.study)
stored, made_by, content_of, files = keyed.stored, keyed.made_by, keyed.content_of, keyed.files
running = Running(keyed, lambda name: introduce(SimpleNamespace(study=name)))
narrator = Narrator(keyed.engine, running.conclude)


wildcard_constraints:
    key="[0-9a-f]{16}",
    study="|".join(PARAMS.studies),
    protocol="paper|strict",
    method=r"\w+",
    split="all|test",
    seed=r"\d+",


# Settings


@cache
def params_of(name: str) -> Params:
    return validate_params(config | {"study": name})


def study(w) -> Study:
    return params_of(w.study).studies[w.study]


def specs(w) -> dict[str, Spec]:
    return {UNREDUCED: METHODS[UNREDUCED]} | study(w).specs


def spec(w) -> Spec:
    return specs(w)[w.method]


def keeps(w) -> list[float]:
    return [1.0] if w.method == UNREDUCED else study(w).keeps


def options(w) -> dict:
    """The arguments of the method's class, but for priors that are tuned."""
    own = spec(w)
    if own.is_lats:
        return {name: value for name, value in PARAMS.lats if name.endswith("weight")} | own.options
    return own.options | (choose(CANDIDATES, own.priors) if own.priors and not tuned(w) else {})


def tuned(w) -> bool:
    return bool(study(w).tune_priors and spec(w).priors)


def protocols(w) -> list[str]:
    within = any(not own.after for own in study(w).specs.values())
    return sorted({*study(w).protocols, *["strict"] * within})


def recorded_specs(w) -> dict:
    return {name: own.record for name, own in specs(w).items()}


def recorded_settings(w) -> dict:
    shared = params_of(w.study).model_dump(exclude={"studies", "mirror", "store", "compute"})
    return {"params": shared, "study": study(w).model_dump(), "compute": COMPUTE}


def schedule(w) -> Schedule:
    return schedule_for(w.protocol, spec(w), params_of(w.study))


def introduce(w) -> None:
    own_methods = [entry.rpartition(":")[0] for entry in study(w).methods if ":" in entry]
    refuse_undeclared_inputs("data", own_files(w))
    refuse_undeclared_inputs("models", own_methods)
    note_other_making(Path("results", w.study), PARAMS.compute, COMPUTE)


@cache
def note(text: str) -> None:
    logging.getLogger("medtokenbudget").warning("Note: %s", text)


# Where the data comes from


def named_sources(w) -> list[str]:
    given = study(w).sources
    return (
        [*filter(None, [given.images, *given.masks, given.labels, given.metadata])] if given else []
    )


def downloads(w) -> list[str]:
    return [name.removeprefix(OFFICIAL) for name in named_sources(w) if name.startswith(OFFICIAL)]


def own_files(w) -> list[str]:
    own = [name for name in named_sources(w) if not name.startswith(OFFICIAL)]
    return own + [study(w).backbone] * has_own_backbone(w)


def has_own_backbone(w) -> bool:
    return keyed.locate(study(w).backbone).is_dir()


def is_synthetic(w) -> bool:
    return study(w).sources is None


def own_source(w) -> Input | None:
    return keyed.own(spec(w).target.rpartition(":")[0]) if spec(w).role == "own" else None


def origin(w) -> str:
    """Unless a download turns out to be unofficial."""
    if is_synthetic(w):
        return "synthetic"
    return "official" if len(downloads(w)) == len(named_sources(w)) else "own"


def named(w, name: str | None) -> Input | None:
    if name and name.startswith(OFFICIAL):
        file = name.removeprefix(OFFICIAL)
        return made_by(rules.download, file, file=file).find(w)
    return keyed.own(name) if name else None


def source_of(w, role: str) -> Input | list[Input] | None:
    """A study's `images`, `labels`, `metadata` or `masks`."""
    given, file = study(w).sources, {"images": "images.zip", "labels": "labels.csv"}.get(role)
    if given is None:
        masks = [made_by(rules.synthesize, "masks.zip").find(w)] if role == "masks" else None
        return made_by(rules.synthesize, file).find(w) if file else masks
    if file and given.images.lower().endswith(".npz"):
        return made_by(rules.unpack, file).find(w)
    if role == "masks":
        return [named(w, name) for name in given.masks]
    return named(w, getattr(given, role))


def location(w) -> Input:
    """Only the official file is accepted unless told otherwise, so its address is immaterial."""
    official, mirror, lenient = CATALOGUE[w.file], PARAMS.mirror, PARAMS.allow_unofficial
    if not mirror or is_url(mirror):
        url = f"{mirror.rstrip('/')}/{w.file}" if mirror else official.url
        return Input(url, url if lenient else official.checksum)
    if not (file := keyed.locate(mirror) / w.file).is_file():
        raise UserError(f"The mirror {file.parent} has no {w.file}.")
    return Input(file, official.checksum) if official.checksum and not lenient else keyed.own(file)


IMAGES, MASKS = files(lambda w: source_of(w, "images")), files(lambda w: source_of(w, "masks"))


# What the manifest says


def summary(w) -> dict:
    return keyed.read(rules.manifest, "summary.json", w)


def shards(w, split: str = "all") -> list[str]:
    return [f"{index:04d}" for index in range(len(summary(w)["shards"][split]))]


def has_masks(w) -> bool:
    return any(summary(w)["masked"].values())


def methods_after(w) -> list[str]:
    """Those that run after the backbone, under the protocol `w.protocol`."""
    names = [name for name, own in specs(w).items() if own.after]
    idle = [n for n in names if specs(w)[n].masks == "all" and not summary(w)["masked"][w.protocol]]
    if idle:
        note(f"without masks, the {' and '.join(idle)} and the lesion measures are left out.")
    return [name for name in names if name not in idle]


def is_trained(w) -> bool:
    """A method that reads every mask has a head only if every image has one."""
    return spec(w).masks != "all" or summary(w)["masked"][w.protocol] == summary(w)["images"]


def methods_within(w) -> list[str]:
    """Those that run before or inside the backbone, after the unreduced model."""
    names = [name for name, own in study(w).specs.items() if not own.after]
    if (idle := with_scorers(study(w).specs)) and not keyed.read(rules.manifest, "shown.json", w):
        note(f"without training masks, {' and '.join(idle)} are left out.")
        names = [name for name in names if name not in idle]
    if not names and not any(methods_after(at) for at in each(w, protocol=study(w).protocols)):
        raise UserError("Every one of this study's methods needs masks, and it has none.")
    if names and summary(w)["reported_split"]["strict"] != "test":
        raise UserError("The methods inside the backbone need test images; this data has none.")
    return names and [UNREDUCED, *names]


def each(w, **lists: list) -> list[SimpleNamespace]:
    """`w` with each value of one more wildcard."""
    ((name, values),) = lists.items()
    return [SimpleNamespace(**vars(w) | {name: value}) for value in values]


def runs_after(w) -> list[SimpleNamespace]:
    protocols = each(w, protocol=study(w).protocols)
    return [run for at in protocols for run in each(at, method=methods_after(at))]


def runs_within(w) -> list[SimpleNamespace]:
    return each(w, method=methods_within(w))


def runs_exported(w) -> list[SimpleNamespace]:
    runs = [run for run in runs_after(w) if run.protocol == exported_protocol(run)]
    return [run for run in runs + runs_within(w) if spec(run).exported]


def exported_protocol(w) -> str:
    return max(study(w).protocols) if spec(w).after else "strict"


def encoded_split(w) -> str:
    """A method whose own classifier is fitted takes every image, and the others only the test's."""
    return "test" if spec(w).classifier else "all"


def classifier(w) -> str:
    return spec(w).classifier or w.method


def exported_variant(w) -> int:
    """Which of a probe's classifiers, one per keep, goes into the model."""
    return 0 if spec(w).after or spec(w).classifier else keeps(w).index(card(w)["budget"])


def card(w) -> dict:
    """What an exported model's card takes from the settings."""
    own = study(w)
    return {
        "method": w.method,
        "options": options(w),
        "budget": PARAMS.budget if spec(w).after else nearest(keeps(w), PARAMS.budget),
        "backbone": {"name": own.backbone, "revision": own.revision},
        "preprocessing": {"image_size": own.image_size, "neighbours": PARAMS.features.neighbours},
        "precision": PRECISION,
        "trained_on": {"data": own.title, "origin": None, "protocol": exported_protocol(w)},
    }


# Bytes on disk


def download_bytes(w) -> int:
    where = location(w).location
    return where.stat().st_size if isinstance(where, Path) else CATALOGUE[w.file].size


def unpacked_bytes(w) -> int:
    """PNG compresses about as well as the npz did."""
    npz = named(w, study(w).sources.images)
    if npz.entry:
        return download_bytes(SimpleNamespace(**npz.entry.wildcards))
    return npz.location.stat().st_size


def patches_and_width(w) -> tuple[int, int]:
    shape = keyed.read(rules.backbone, "shape.json", w)
    return shape["side"] ** 2, shape["width"]


def feature_bytes(w) -> int:
    patches, width = patches_and_width(w)
    return summary(w)["shards"]["all"][int(w.shard)] * (2 * (patches + 1) * width + 16 * patches)


def encoded_bytes(w) -> int:
    patches, width = patches_and_width(w)
    return summary(w)["shards"][w.split][int(w.shard)] * len(keeps(w)) * (4 * width + 6 * patches)


def pooled_bytes(w) -> int:
    """At most, those of the vectors that a head is trained on."""
    budgets = {budget for epoch in schedule(w).budgets for budget in epoch}
    return 2 * summary(w)["images"] * VIEWS * MOST_DRAWS * len(budgets) * patches_and_width(w)[1]


@plain_errors()
def saved_results(w) -> list[str]:
    """As absolute paths, which no rule makes: they must not call for the study."""
    if not (folders := find_results(Path())):
        raise UserError("No study has results yet. Run `snakemake all` first.")
    for folder in folders:
        running.claim(folder.name)
        refuse_unfinished(folder)
    return [str(folder.absolute() / "provenance.json") for folder in folders]
