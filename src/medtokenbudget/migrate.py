"""Every earlier stored format, brought to today's as it is read. No other module knows one.

Only a study folder is rewritten, with a copy kept. Dry runs import this module, so each function
imports the libraries that it needs.
"""

import hashlib
import json
import re
import shutil
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from medtokenbudget.errors import UserError
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.methods.spec import Spec
from medtokenbudget.privacy import keep_from_git

if TYPE_CHECKING:
    import pandas as pd
    from PIL import Image

RESULTS_FORMAT, MODEL_FORMAT, ONNX_FORMAT, FOLDER_FORMAT = 5, 3, 2, 2
Fields = dict[str, Any]


def refuse_newer(found: int, known: int, path: Path) -> None:
    if found > known:
        raise UserError(f"{path} was written by a newer medtokenbudget.")


# Results.
# Format 1 has no retention_of_oracle in merging.csv.
# Format 2 has no clinical measures or curves, and its intervals leave out the seeds.
# Format 3 has no file of probabilities, and no digests of the data or the models. Its intervals are
# plain percentiles of the draws. No record has the checksums of its models and timings, and it did
# not check given splits for leaks.
# Up to format 4, the methods before and inside the backbone have tables of their own, and a
# table without rows has a file. strata.csv has only retention, and counts.csv no validation images.
# No verdict is "equivalent".

_NARROW_INTERVALS = (
    "These results are of an earlier release, whose intervals leave out the randomness of "
    "training. They are too narrow, and the verdicts too sure. Run the study again to correct them."
)
# What a run did before it had these settings. They are not today's defaults.
_STUDY: Fields = {
    "pinned": {},
    "backbone_args": {},
    "keep_head": False,
    "head_classes": None,
    "detail_size": None,
    "batch_size": None,
    "fine_tuning": {},
    "frontier": None,
    "attention": "applied",
    "min_steps": 0,
    "checkpoint": "accuracy",
    "class_weighting": 0.0,
    "probe_penalty": 0.0,
    "small_lesions": False,
    "folds": None,
    "external": {},
    "claim_budget": 0.3,
    "explored_groups": None,
}
_SOURCES: Fields = {"layout": None, "mask_layout": None, "leave_out": [], "leave_out_classes": []}
_SOURCES |= {"reduce": False, "mask_values": [], "sheet": None, "resplit": False}
_CANDIDATE: Fields = {"backbone": None, "revision": None, "image_size": None, "masks": False}
_CANDIDATE |= {"frontier_only": False}
_TABLES_SINCE_3 = "intervals roc reliability training curves unexplored"
PREDICTING_STEPS = "predict", "classify", "infer"  # since format 5, only the first
_ARRAYS = "predictions.safetensors"
_JOINED = {"merging.csv": "metrics.csv", "merging_differences.csv": "contrasts.csv"}
_ONLY_AFTER = ["precision", "enrichment"]
_ONLY_WITHIN = "gflops|spread|connectedness|attention_agreement|salient_resolution|lesion_"
_OF_TRAINING = ["seeds", "still_improving", "carried_by"]
_CLAIMS_OF_2 = ["beats_baselines", "keeps_lesion", "needs_masks", "beats_signals"]
_CLAIMS_OF_2 += ["curriculum_helps", "improves_on_tome"]


def provenance(stored: Fields, path: Path) -> Fields:
    """It gains `warnings` and `has_record` for its readers, and `stored_format` for this module."""
    refuse_newer(stored["format"], RESULTS_FORMAT, path)
    record: Fields = stored | {"format": RESULTS_FORMAT, "stored_format": stored["format"]}
    record["warnings"] = [_NARROW_INTERVALS] if stored["format"] < 3 else []
    record["has_record"] = stored["format"] >= 4
    if stored["format"] < 3:
        record["methods"] = {name: _method(name) for name in stored["methods"]}
        record["artifacts"] = _listed(stored["artifacts"])
    if stored["format"] < 4:
        record = {"left_out": {}, "external": {}, "data": {}, "leakage_check": None} | record
        record["study"] = study = _STUDY | stored["study"]
        if study["sources"]:
            study["sources"] = _SOURCES | study["sources"]
        study["external"] = {name: _SOURCES | given for name, given in study["external"].items()}
        record["models"] = models_digest(record)
    if stored["format"] < 5:
        study = record["study"]
        study |= {"operating_point": None, "subgroups": []}
        for sources in filter(None, [study["sources"], *study["external"].values()]):
            sources["join_classes"] = {}
        for test_set in record["external"].values():
            test_set["study_classes"] = test_set["classes"]
        for candidate in record["study"]["fine_tuning"].values():
            candidate |= _CANDIDATE | ({} if candidate["steps"] else {"lr": None})
    return record


def models_digest(record: Fields) -> str:
    """What format 3 has in the column `models` of frontier.csv."""
    chosen = record["params"]["budget"], record["study"]["frontier"]
    behind = json.dumps([sorted(record["artifacts"]), *chosen])
    return "m" + hashlib.sha256(behind.encode()).hexdigest()[:15]


def _method(name: str) -> Fields:
    """Only labels and roles were recorded, and a user's method ran after the backbone."""
    return METHODS.get(name, Spec(name, "after", "own")).record


def _listed(by_kind: Fields) -> list[str]:
    runs = [place for places in by_kind["predictions"].values() for place in places]
    single = [place for place in by_kind.values() if isinstance(place, str)]
    return [*runs, *by_kind["cuts"].values(), *single]


def tables(record: Fields, stored: "dict[str, pd.DataFrame]") -> "dict[str, pd.DataFrame]":
    """By file name. The cells that a run did not compute are there, and empty."""
    import pandas as pd

    found = dict(stored)
    if record["stored_format"] < 5:
        stages = {name: spec.stage for name, spec in record["methods"].items()}
        for earlier, name in _JOINED.items():
            parts = found[name], found.pop(earlier)
            # An empty table has no types, so it adds only its columns.
            rows = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
            rows = rows.reindex(columns=[*dict.fromkeys([*parts[0], *parts[1]])])
            found[name] = rows.assign(stage=rows["method"].map(stages))
    if record["stored_format"] < 3:
        contrasts = found["contrasts.csv"]
        found["contrasts.csv"] = contrasts.reindex(columns=[*contrasts, *_OF_TRAINING])
        found["merging_priors.csv"] = found["merging_priors.csv"].assign(fold=1)
    return found


def speed(record: Fields, stored: "pd.DataFrame") -> "pd.DataFrame":
    """Before format 4, speed.csv named no models, and one image was timed as a batch was."""
    if record["stored_format"] >= 4:
        return stored
    one_image = {"latency_device": stored["device"], "latency_precision": stored["precision"]}
    return stored.assign(models=record["models"], **one_image)


def comparable(record: Fields, name: str, table: "pd.DataFrame") -> "pd.DataFrame":
    """The part of a table, as today's code computes it, that the stored one must agree with."""
    stored = record["stored_format"]
    after = [method for method, spec in record["methods"].items() if spec.after]
    if stored < 5 and name == "metrics.csv":
        table, lacking = table.copy(), _ONLY_AFTER + (["retention_of_oracle"] if stored < 2 else [])
        table.loc[~table["method"].isin(after), lacking] = float("nan")
    if stored < 5 and name == "counts.csv":
        table = table.drop(columns="val")
    if stored < 5 and name == "strata.csv":
        retains = table.groupby(["protocol", "method"])["retention"].transform("count") > 0
        table = table.loc[retains & (table["by"] != "seen"), :"retention"]
    if stored < 5 and name == "summary.csv":
        table = table.loc[table["method"].isin(after), ~table.columns.str.match(_ONLY_WITHIN)]
    if stored < 5 and name == "claims.csv":
        is_small = table.groupby("claim")["high"].transform("min") < 1
        earlier = is_small.map({True: "not supported", False: "inconclusive"})
        table = table.assign(
            verdict=table["verdict"].mask(table["verdict"] == "equivalent", earlier)
        )
    if stored < 4 and name != "claims.csv":  # which is made from stored intervals
        table = table.drop(columns=["low", "high", "p", "carried_by"], errors="ignore")
    if stored >= 3:
        return table

    if name.removesuffix(".csv") in _TABLES_SINCE_3.split():
        return table.iloc[:0]
    table = table.drop(columns=["brier", "log_loss", "ece"], errors="ignore")
    if name == "contrasts.csv":
        later = table["measure"].isin(["auroc", "brier", "log_loss"])
        later |= (table["measure"] == "retention") & ~table["method"].isin(after)
        table = table[~later].drop(columns=_OF_TRAINING, errors="ignore")
    if name == "claims.csv":
        table = table[table["claim"].isin(_CLAIMS_OF_2)]
    if name in ("classes.csv", "recall.csv", "strata.csv", "leakage.csv"):
        table = table[table["method"].isin(after)]
    return table


def predictions(record: Fields, entries: list[Path], patches: int, scratch: Path) -> list[Path]:
    """Folders of predictions in today's layout: `entries` themselves, or copies in `scratch`.

    Before format 3 there was an entry for each seed, named <protocol>-<method>-<seed>-<key>, or
    for each keep, named <method>-<keep>-<key>.
    """
    if record["stored_format"] >= 3:
        return entries
    import numpy as np
    from safetensors.numpy import load_file, save_file

    runs = defaultdict(list)
    for entry in entries:
        arrays, (first, second, *_) = load_file(entry / _ARRAYS), entry.name.split("-")
        if entry.parent.name == "classify":
            arrays |= {field: arrays[field][None] for field in ("owners", "attention")}
            by_budget = {field: array[None] for field, array in arrays.items()}
            runs["strict", first, (float(second),)].append(by_budget)
        else:
            fields = arrays.keys() & {"probabilities", "kept"}
            by_budget = {field: arrays[field].swapaxes(0, 1)[:, None] for field in fields}
            runs[first, second, tuple(arrays["budgets"])].append(by_budget)

    folders: list[Path] = []
    for (protocol, method, budgets), seeds in runs.items():
        folders.append(folder := scratch / str(len(folders)))
        folder.mkdir(parents=True)
        arrays = {"budgets": np.array(budgets)}
        for field in seeds[0]:
            arrays[field] = np.ascontiguousarray(np.concatenate([s[field] for s in seeds], axis=1))
        if "kept" in arrays:
            arrays["patches"] = np.array([patches])
        save_file(arrays, folder / _ARRAYS)
        run = {"protocol": protocol, "name": method, "seeds": record["params"]["seeds"]}
        (folder / "run.json").write_text(json.dumps(run))
        (folder / "curves.json").write_text("[]")
    return folders


# Exported models and ONNX files.
# Before format 3, each 16-bit image had a scale of its own, and the models were trained on that.

BY_DEPTH = "by depth"


def greys_by_depth(image: "Image.Image") -> "Image.Image":
    """As 8, 12 or 16 bits or, if that leaves under 32 greys, from darkest to brightest."""
    import numpy as np
    from PIL import Image

    if image.mode[0] != "I":
        return image
    body = values = np.asarray(image)
    shift = next(bits for bits in (8, 12, 16) if values.max() < 2**bits) - 8
    if np.ptp(values) >= 32 << shift:
        inner = values[(values != 0) & (values != 2**16 - 1)]
        body = inner if len(np.unique(inner)) >= 32 else values
    if shift and 0 < np.ptp(body) < 32 << shift:
        greys = np.interp(values, (body.min(), body.max()), [0, 255]).round()
        return Image.fromarray(greys.astype(np.uint8))
    return Image.fromarray((values >> shift).astype(np.uint8))


def card(stored: Fields, path: Path) -> Fields:
    """model.json. Format 1 may lack these keys, and so may the first cards of format 2."""
    refuse_newer(stored["format"], MODEL_FORMAT, path)
    fields = {"keep_head": False, "blocks": None, "fine_tuned": False, "masks": False} | stored
    fields = {"temperature": 1.0, "threshold": None} | fields
    fields["backbone"] = {"arguments": {}, "local": False} | stored["backbone"]
    fields["preprocessing"] = {"backbone_size": None, "attention": "applied"}
    fields["preprocessing"] |= {"grey_scale": BY_DEPTH} | stored["preprocessing"]
    return fields | {"format": MODEL_FORMAT}


def onnx_card(metadata: dict[str, str], path: Path) -> Fields:
    """The card in an ONNX file's metadata, which is of the format that its model had."""
    refuse_newer(json.loads(metadata["format"]), ONNX_FORMAT, path)
    apart = {name: json.loads(metadata[name]) for name in ("classes", "preprocessing")}
    apart["threshold"] = json.loads(metadata.get("threshold", "null"))  # since format 2
    return card(json.loads(metadata["model"]) | apart, path)


# Users' methods.


_ROUTING = "medtokenbudget.routing"


def offer_earlier_imports() -> None:
    """A stored method.py may import the base classes from `medtokenbudget.routing.method`."""
    base, routing = import_module("medtokenbudget.methods.base"), ModuleType(_ROUTING)
    vars(routing).update(__path__=[], method=base)
    vars(import_module("medtokenbudget"))["routing"] = routing
    sys.modules.update({_ROUTING: routing, f"{_ROUTING}.method": base})


# Study folders.
# Format 1 has profiles and DVC stages for a store with keys, and stamps in artifacts/.

EARLIER = Path("before-upgrade")  # as deep as results/, so that its models find a local backbone
_STAGES_OF_1 = ("data", "models", "report", "study")
_PROFILE_OF_1 = {"rerun-triggers": "mtime", "drop-metadata": True, "resources": {"mem_mb": 12000}}


def upgrade_folder(project: Path, pipeline: Fields) -> str:
    """Of the working directory, from today's files in `project`. Returns what to tell the user.

    The Snakefile changes last, so an upgrade that was stopped starts again.
    """
    from ruamel.yaml import YAML

    keep_from_git(EARLIER)
    for record in Path("results").glob("*/provenance.json"):
        _keep_results(record.parent)

    yaml = YAML()
    for name in ("profiles/default/config.yaml", "profiles/slurm/config.yaml"):
        today, edited = yaml.load(project / name), _kept(Path(name)) or {}
        for key, value in edited.items():
            if value != _PROFILE_OF_1.get(key) and key != "quiet":
                mapping = isinstance(value, dict) and key in today
                today[key] = {**today[key], **value} if mapping else value
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        yaml.dump(today, Path(name))
    if stored := _kept(Path("dvc.yaml")):
        stages = {
            name: stage for name, stage in stored["stages"].items() if not _is_ours(name, stage)
        }
        stored["stages"] = pipeline["stages"] | stages
        yaml.dump(stored, Path("dvc.yaml"))
    with Path(".dvcignore").open("a") as ignored:
        ignored.write("\n" + (project / ".dvcignore").read_text())

    text = Path("Snakefile").read_bytes()
    upgraded = re.sub(
        rb"(snakefile\(\s*(?:folder_format\s*=\s*)?)1\b", b"\\g<1>%d" % FOLDER_FORMAT, text
    )
    if upgraded == text:
        raise UserError(f"In the Snakefile, set folder_format to {FOLDER_FORMAT}, and run again.")
    Path("Snakefile").write_bytes(upgraded)
    return (
        f"This study folder is upgraded to format {FOLDER_FORMAT}, with your edits. Its next run "
        f"trains again, so its results and models so far are kept in {EARLIER}/."
    )


def _kept(file: Path) -> Any:
    """The content of a YAML file that is about to be replaced, of which a copy is kept."""
    from ruamel.yaml import YAML

    copy = EARLIER / f"{'-'.join(file.parts)}.old"
    if file.exists() and not copy.exists():
        shutil.copyfile(file, copy)
    return YAML().load(copy) if copy.exists() else None


def _is_ours(name: str, stage: Fields) -> bool:
    return name in _STAGES_OF_1 and str(stage.get("cmd")).startswith("snakemake ")


def _keep_results(results: Path) -> None:
    """Also lists what the stamps vouch for in today's record, so that the next run clears it."""
    shutil.copytree(results, EARLIER / results.name, dirs_exist_ok=True)
    # DVC deletes a folder that it tracks no longer, unless a file in it has changed.
    for file in [*results.glob("models/*/model.json"), *results.glob("artifacts/*/*/stamp.json")]:
        file.touch()
    listed: dict[str, str] = {}
    artifacts = results / "artifacts"
    for stamp in artifacts.glob("*/*-" + "[0-9a-f]" * 16 + "/stamp.json"):
        files = json.loads(stamp.read_bytes())["files"]
        files[stamp.name] = hashlib.sha256(stamp.read_bytes()).hexdigest()
        listed |= {str(stamp.parent.relative_to(artifacts) / name): files[name] for name in files}
    if listed:
        (artifacts / ".published.json").write_text(json.dumps({"format": 1, "files": listed}))
