"""Finding the workflow's files, in an installed wheel or around a checkout's source."""

import os
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from medtokenbudget import migrate
from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors
from medtokenbudget.result_files import IN_GIT

_PACKAGE = Path(__file__).parent
PROJECT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
_ALLOWED = """\
# Git holds only what is listed here, so that no image, file name or id is staged by accident.
# To add a file of your own, give it a line at the end, such as !/notes/plan.txt
*
!*/
!/*.dvc
!/*.md
!/*.py
!/*.smk
!/.dvc/.gitignore
!/.dvc/config
!/.dvcignore
!/.gitattributes
!/.gitignore
!/Snakefile
!/dvc.lock
!/dvc.yaml
!/params.yaml
!/profiles/*/config.yaml
!/workflow/plots/*.json
!/paper/*.tex
!/paper/generated/*/*.tex
!/paper/generated/*/.*.json
!/paper/generated/*/figure*.pdf
!/paper/generated/*/figure*.svg
"""


@plain_errors()
def snakefile(folder_format: int) -> str:
    """What the Snakefile of a study folder includes. An earlier folder is upgraded first."""
    migrate.refuse_newer(folder_format, migrate.FOLDER_FORMAT, Path.cwd())
    if folder_format < migrate.FOLDER_FORMAT:
        write_gitignore(Path())
        print(migrate.upgrade_folder(PROJECT, folder_pipeline()), file=sys.stderr, flush=True)
        if "DVC_STAGE" in os.environ:
            raise UserError("DVC has read the earlier dvc.yaml. Run the same command again.")
        os.execv(sys.executable, sys.orig_argv)  # Snakemake has read the earlier profile
    return str(PROJECT / "Snakefile")


def folder_pipeline() -> dict[str, Any]:
    """A study folder's dvc.yaml: the checkout's two stages as one, which always runs.

    So it needs no `params`, which DVC would copy to dvc.lock.
    """
    pipeline = YAML(typ="safe").load(PROJECT / "dvc.yaml")
    stages = (PROJECT / "results/dvc.yaml").read_text().replace("${key}", "${study}")
    outs = YAML(typ="safe").load(stages)["stages"]["study"]["do"]["outs"]
    stage = {"cmd": "snakemake models", "always_changed": True, "outs": outs}
    metrics = ["results/${study}/artifacts/results/metrics.json"]
    return pipeline | {"stages": {"study": stage}, "metrics": metrics}


def write_gitignore(folder: Path) -> None:
    """A study folder's lists what git may hold. The lines that it had follow, and so still hold."""
    allowed = _ALLOWED + "".join(f"!/results/*/{name}\n" for name in IN_GIT)
    ours = f"{allowed}\n".encode() + (PROJECT / ".gitignore").read_bytes()
    earlier = file.read_bytes() if (file := folder / ".gitignore").exists() else b""
    file.write_bytes(ours + earlier.removeprefix(ours))


def home() -> Path:
    """A queued or temporary DVC experiment runs in a copy, but shares the checkout's files."""
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


def locate(source: str | Path) -> Path:
    """A user's file. Such a copy has what git and DVC track, and nothing else."""
    path = Path(source).expanduser()
    return path if path.exists() else home() / path
