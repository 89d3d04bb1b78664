"""Writing a study folder."""

import json
import os
import re
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import typer
import yaml
from dulwich.errors import NotGitRepository
from dulwich.repo import Repo
from jinja2 import Environment, PackageLoader, StrictUndefined

from medtokenbudget.cli.choices import choose_settings, lacks_test_images
from medtokenbudget.cli.inspection import check_data
from medtokenbudget.config import validate_params
from medtokenbudget.data.files import as_paths
from medtokenbudget.data.reading.problems import some
from medtokenbudget.data.reading.sources import Sources, is_listing
from medtokenbudget.data.reading.survey import refuse_undecodable
from medtokenbudget.data.splitting.protocols import apply_protocol, to_targets, validation_groups
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.threshold import shortfall
from medtokenbudget.migrate import FOLDER_FORMAT
from medtokenbudget.progress import about
from medtokenbudget.project import PROJECT, folder_pipeline, write_gitignore
from medtokenbudget.settings import StudySettings

COPIED = (
    "profiles/default/config.yaml",
    "profiles/slurm/config.yaml",
    "workflow/plots/by_method.json",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
)
WRITTEN = ("params.yaml", "dvc.yaml", "Snakefile")


def start_study(
    folder: Path, sources: Sources, protocol: str, point: dict[str, Any] | None, every: bool
) -> None:
    if taken := [name for name in (*WRITTEN, *COPIED) if (folder / name).exists()]:
        raise UserError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    if not sources.images:
        raise UserError("A study needs --images.")
    refuse_undecodable([folder.resolve(), *map(Path.resolve, sources.paths)])
    for source in [*as_paths(sources.images), *sources.masks]:
        if is_listing(source):
            raise UserError(f"{source} only lists masks. A study needs the masks themselves.")
        if folder.resolve().is_relative_to(source.resolve()):
            raise UserError(f"The study must not lie within {source}, which it reads as data.")
    rows, manifest = check_data(sources, protocol)
    to_targets(manifest, shown_masks=None)  # refuses what cannot be trained on
    chosen = choose_settings(rows, manifest, every) | {"point": point}
    strict = (
        manifest
        if protocol == "strict" or not chosen["fine_tuning"]
        else apply_protocol(rows, "strict")
    )
    if point:
        if lacks_test_images(rows):
            raise UserError("A threshold needs validation and test images. --resplit makes both.")
        if warning := shortfall(point["class"], point["sensitivity"], validation_groups(strict)):
            typer.echo(warning, err=True)

    draft = _texts(folder, sources, protocol, chosen | {"core_hours": None})
    study = StudySettings(validate_params(yaml.safe_load(draft["params.yaml"])))
    seconds = _duration(study, strict["split"].value_counts().to_dict())
    _write(
        folder, _texts(folder, sources, protocol, chosen | {"core_hours": round(seconds / 3600, 3)})
    )
    command = f"mtb run {shlex.quote(str(folder))}"
    typer.echo(f"Settings are in {folder / 'params.yaml'}. Next: {command}")


def _duration(study: StudySettings, images: dict[str, int]) -> float:
    """Says what the study will run, and returns the seconds of one core that it takes."""
    from medtokenbudget.cli.duration import core_seconds  # torch, once the data has passed

    seconds, names = core_seconds(study, images), [*study.given.specs]
    typer.echo(f"Models: {some(names)}.")
    typer.echo(
        f"The run takes {about(seconds)} of one core like this machine's, "
        "and less with more cores or a GPU."
    )
    return seconds


def _texts(folder: Path, sources: Sources, protocol: str, chosen: dict[str, Any]) -> dict[str, str]:
    """The study's files, by name."""
    title = folder.resolve().name
    name = re.sub(r"[^A-Za-z0-9_]+", "-", title).strip("-_") or "study"
    defaults = (PROJECT / "params.yaml").read_text(encoding="utf-8")
    environment = Environment(
        loader=PackageLoader("medtokenbudget.cli"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    environment.filters["quoted"] = partial(json.dumps, ensure_ascii=False)  # JSON is YAML
    environment.filters["located"] = partial(_seen_from, folder)
    texts = {file: (PROJECT / file).read_text(encoding="utf-8") for file in COPIED}
    shared = defaults[defaults.index("# The headline") : defaults.index("# What belongs to one")]
    values = {
        "shared": shared,
        "demo": yaml.safe_load(defaults)["studies"]["demo"],
        "columns": vars(sources.columns),
        "pipeline": yaml.safe_dump(folder_pipeline(), sort_keys=False),
        "format": FOLDER_FORMAT,
    }
    values |= {"name": name, "title": title, "sources": sources}
    values["images"] = [_seen_from(folder, path) for path in as_paths(sources.images)]
    for file in WRITTEN:
        template = environment.get_template(f"{file}.jinja")
        texts[file] = template.render(values, protocol=protocol, **chosen)
    return texts


def _write(folder: Path, texts: dict[str, str]) -> None:
    for file, text in texts.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text, encoding="utf-8")
    write_gitignore(folder)
    try:
        Repo.discover(folder.resolve())
    except NotGitRepository:  # DVC works only in a repository
        Repo.init(folder)


def _seen_from(folder: Path, path: Path | None) -> str | None:
    """Relative if it lies in or beside the study, so that both can be moved together."""
    if path is None:
        return None
    folder, path = folder.resolve(), path.parent.resolve() / path.name
    return os.path.relpath(path, folder) if path.is_relative_to(folder.parent) else str(path)
