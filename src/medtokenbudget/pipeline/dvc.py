"""What changes when DVC is the one that runs the workflow."""

import os
from pathlib import Path

import yaml

from medtokenbudget.errors import UserError


def home() -> Path:
    """A queued or temporary experiment runs in a copy, but shares the checkout's data and store."""
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


def locate(source: str | Path) -> Path:
    """Such a copy has what git and DVC track, and nothing else."""
    path = Path(source).expanduser()
    return path.absolute() if path.exists() else home() / path


def refuse_undeclared_inputs(stage: str, paths: list[str]) -> None:
    """DVC skips a stage whose `deps` are unchanged, so a user's own files must be among them."""
    if not (running := os.environ.get("DVC_STAGE")) or not paths:
        return
    stages = yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"]
    stage = stage if stage in stages else running  # a dvc.yaml may have a single stage
    if stages[stage].get("always_changed"):
        return
    declared = [Path(dep).resolve() for dep in stages[stage].get("deps", [])]
    for path in paths:
        if not any(Path(path).expanduser().resolve().is_relative_to(dep) for dep in declared):
            raise UserError(
                f"Add {path} to `deps` of the stage {stage} in dvc.yaml, or DVC will miss edits."
            )
