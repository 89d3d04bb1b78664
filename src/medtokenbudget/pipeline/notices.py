"""What a run says before it starts: what it will fetch, and how much time and disk it will take."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import yaml
from rich.filesize import decimal

from medtokenbudget.config import PAPER
from medtokenbudget.data.official.catalogue import CATALOGUE, is_url
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.evaluation.threshold import shortfall
from medtokenbudget.pipeline import store
from medtokenbudget.pipeline.workspace import IS_JOB, WORK
from medtokenbudget.places import download_source
from medtokenbudget.progress import about
from medtokenbudget.result_files import PROVENANCE
from medtokenbudget.settings import StudySettings

_held: list[IO[str]] = []


@cache
def say(text: str) -> None:
    """Once, however often Snakemake evaluates a rule."""
    if not IS_JOB:
        print(text, file=sys.stderr, flush=True)


@cache
def announce(settings: Callable[[str], StudySettings], name: str, chosen: str) -> None:
    """Of the study `name` or, where `study` has chosen the paper, of all the paper's."""
    if IS_JOB:
        return
    _held.append(store.hold())
    study = settings(name)
    _refuse_unwatched([*study.own_files, *study.method_files])
    for listed in study.listed_images:
        say(f"Note: git may hold the names in {listed}. Give a file of them in their place.")
    with suppress(UserError, FileNotFoundError):  # the run replaces whatever is there
        earlier = read_provenance(Path("results", name, PROVENANCE))
        study.note_other_hardware(earlier["compute"], say)
    if "DVC_STAGE" in os.environ:  # which runs one study at a time, and names it
        chosen = yaml.safe_load(Path("params.yaml").read_bytes())["study"]
    names = study.params.paper if chosen == PAPER and name in study.params.paper else [name]
    _announce(tuple(map(settings, names)))


@cache
def _announce(studies: tuple[StudySettings, ...]) -> None:
    params, sizes = studies[0].params, {}
    for name in dict.fromkeys(name for study in studies for name in study.downloads):
        if not (WORK / "downloads" / name / name).exists():
            source = download_source(name, params)
            sizes[name] = CATALOGUE[name].size if is_url(source) else Path(source).stat().st_size
            say(f"To fetch, unless the store has it: {source}, {decimal(sizes[name])}.")
    _require(sum(sizes.values()), "Downloads")
    new = [study for study in studies if not (WORK / study.params.study / "evaluate").exists()]
    if backbones := ", ".join({name: None for s in new for name in s.fetched_backbones}):
        say(f"To fetch, unless the model hub's cache has it: {backbones}.")
    if timed := [study for study in new if study.given.core_hours]:
        seconds = 3600 * sum(study.given.core_hours or 0 for study in timed)
        names = ", ".join(study.params.study for study in timed)
        say(f"To run: {names}. That takes {about(seconds)} of one core, and less with more.")


def check_operating_point(study: StudySettings, summary: dict[str, Any]) -> None:
    """Before any training."""
    if point := study.given.operating_point:
        study.deployed(summary)
        if warning := shortfall(point.positive, point.sensitivity, summary["validation_groups"]):
            say(warning)


def require_features(study: StudySettings, summary: dict[str, Any]) -> None:
    """Before the first extraction. `summary` is of the manifest and the backbone."""
    if not (IS_JOB or (WORK / study.params.study / "evaluate").exists()):
        _require(study.feature_bytes(summary), f"The features of {study.params.study}")


@cache
def _require(size: int, what: str) -> None:
    """The store may hold them already, so a run is refused only if they cannot fit at all."""
    if size:
        cache = store.cache_folder()
        free = shutil.disk_usage(cache).free
        statement = f"{what} need {decimal(size)} in {cache.parent}; {decimal(free)} is free."
        if size > free + sum(file.stat().st_size for file in cache.rglob("*") if file.is_file()):
            raise UserError(f"{statement} Free some, set `store`, or run `snakemake reclaim`.")
        say(statement)


def _refuse_unwatched(paths: list[str]) -> None:
    """DVC skips a stage whose `deps` look unchanged, so one on a user's files must always run."""
    paths = [path for path in paths if not Path(path).is_relative_to("workflow")]
    if not (paths and "DVC_STAGE" in os.environ and (file := Path("results/dvc.yaml")).exists()):
        return
    if not yaml.safe_load(file.read_bytes())["stages"]["study"]["do"]["always_changed"]:
        raise UserError(f"Set always_changed in {file}, or DVC may miss edits to {paths[0]}.")
