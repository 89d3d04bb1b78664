"""What changes when DVC is the one that runs the workflow."""

import os
from pathlib import Path

import yaml

from medtokenbudget.errors import UserError

STUDY_STAGES = Path(
    "results/dvc.yaml"
)  # of a checkout; the one stage of a study folder always runs


def home() -> Path:
    """A queued or temporary experiment runs in a copy, but shares the checkout's data and store."""
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


def locate(source: str | Path) -> Path:
    """Such a copy has what git and DVC track, and nothing else."""
    path = Path(source).expanduser()
    return path if path.exists() else home() / path


def refuse_unwatched(paths: list[str]) -> None:
    """DVC skips a stage whose `deps` look unchanged, so one on a user's files must always run."""
    paths = [path for path in paths if not Path(path).is_relative_to("workflow")]
    if paths and "DVC_STAGE" in os.environ and STUDY_STAGES.exists():
        stages = yaml.safe_load(STUDY_STAGES.read_bytes())["stages"]
        if not stages["study"]["do"]["always_changed"]:
            raise UserError(
                f"Set always_changed in {STUDY_STAGES}, or DVC may miss edits to {paths[0]}."
            )
