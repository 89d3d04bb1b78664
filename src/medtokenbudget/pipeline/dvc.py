"""The one thing that the pipeline checks on DVC's behalf."""

import os
from pathlib import Path

import yaml

from medtokenbudget.errors import UserError


def refuse_undeclared_inputs(paths: list[str]) -> None:
    """DVC skips a stage whose `deps` are unchanged, so a user's own files must be among them."""
    stage = os.environ.get("DVC_STAGE")
    if not stage or not paths:
        return
    stages = yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"]
    if stages[stage].get("always_changed"):
        return
    declared = [Path(dep).resolve() for dep in stages[stage].get("deps", [])]
    for path in paths:
        if not any(Path(path).expanduser().resolve().is_relative_to(dep) for dep in declared):
            raise UserError(f"Add {path} to `deps` in dvc.yaml, or DVC will miss changes to it.")
