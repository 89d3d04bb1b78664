"""Finding the workflow's files, in an installed wheel or around a checkout's source."""

import os
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from medtokenbudget import migrate
from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors

_PACKAGE = Path(__file__).parent
PROJECT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]


@plain_errors()
def snakefile(folder_format: int) -> str:
    """What the Snakefile of a study folder includes. An earlier folder is upgraded first."""
    migrate.refuse_newer(folder_format, migrate.FOLDER_FORMAT, Path.cwd())
    if folder_format < migrate.FOLDER_FORMAT:
        print(migrate.upgrade_folder(PROJECT, folder_pipeline()), file=sys.stderr, flush=True)
        if "DVC_STAGE" in os.environ:
            raise UserError("DVC has read the earlier dvc.yaml. Run the same command again.")
        os.execv(sys.executable, sys.orig_argv)  # Snakemake has read the earlier profile
    return str(PROJECT / "Snakefile")


def folder_pipeline() -> dict[str, Any]:
    """A study folder's dvc.yaml: the checkout's two stages as one, which always runs."""
    pipeline = YAML(typ="safe").load(PROJECT / "dvc.yaml")
    studies = (PROJECT / "results/dvc.yaml").read_text().replace("${key}", "${study}")
    in_git = YAML(typ="safe").load(studies)["stages"]["study"]["do"]["outs"]
    models = pipeline["stages"]["models"]
    stage = {"cmd": "snakemake all", "always_changed": True, "params": models["params"]}
    pipeline["stages"] = {"study": stage | {"outs": models["outs"] + in_git}}
    return pipeline | {"metrics": ["results/${study}/artifacts/results/metrics.json"]}


@plain_errors()
def params_file() -> str:
    """Read first as DVC reads it: Snakemake names no faulty line, and lets a repeated key win."""
    try:
        with Path("params.yaml").open(encoding="utf-8-sig") as file:
            settings = YAML(typ="safe").load(file)
    except UnicodeDecodeError as error:
        raise UserError("params.yaml is not UTF-8 text. Save it as UTF-8.") from error
    except YAMLError as error:
        problem = str(error).partition("\n\n")[0]  # what follows is advice to programmers
        raise UserError(f"params.yaml cannot be read: {problem}") from error
    if not isinstance(settings, dict):
        found = "is empty" if settings is None else "holds no lines of the form `key: value`"
        raise UserError(f"params.yaml {found}. {PROJECT / 'params.yaml'} shows every setting.")
    return file.name


def home() -> Path:
    """A queued or temporary DVC experiment runs in a copy, but shares the checkout's files."""
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


def locate(source: str | Path) -> Path:
    """A user's file. Such a copy has what git and DVC track, and nothing else."""
    path = Path(source).expanduser()
    return path if path.exists() else home() / path
