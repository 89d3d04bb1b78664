"""Hand the models to DVC."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from medtokenbudget.errors import UserError
from medtokenbudget.folders import Folder
from medtokenbudget.pipeline.publishing import ARTIFACTS, MODELS, listed, mirror
from medtokenbudget.privacy import shield
from medtokenbudget.result_files import IN_GIT

_PAPER = Path("results/paper")
_TRACKED = "models.dvc"


def run(studies: list[Folder], paper: bool) -> None:
    if paper:
        _gather(studies)
    if "DVC_STAGE" in os.environ:
        _track(_PAPER if paper else studies[0])
    if "DVC_EXP_BASELINE_REV" in os.environ:  # an experiment holds only the files that git knows
        tables = [str(study / name) for study in studies for name in IN_GIT]
        unknown = _call("git", "ls-files", "--others", "--exclude-standard", "--", *tables)
        _call("git", "add", _TRACKED, *unknown.splitlines())


def _gather(studies: list[Path]) -> None:
    """The paper gets what any study has: models, artifacts and a page."""
    shield(_PAPER)
    models = {
        Path(f"{study.name}-{name}"): study / MODELS.parent / name
        for study in studies
        for name in listed(study / MODELS)
    }
    mirror(models, _PAPER / MODELS)
    metrics = {Path(study.name, "metrics.json"): study / "metrics.json" for study in studies}
    mirror(metrics, _PAPER / ARTIFACTS)
    links = (f'<li><a href="../{s.name}/report.html">{s.name}</a>\n' for s in studies)
    page = f"<!doctype html><title>The paper</title><ul>\n{''.join(links)}</ul>\n"
    (_PAPER / "report.html").write_text(page)


def _track(results: Path) -> None:
    """File by file. DVC deletes a folder that it tracks as a whole, whatever .dvcignore says."""
    records = results / MODELS, results / ARTIFACTS
    files = [*records, *(record.parent / name for record in records for name in listed(record))]
    outs = [{"path": file.as_posix(), "hash": "md5"} for file in [results / "report.html", *files]]
    Path(_TRACKED).write_text(yaml.safe_dump({"outs": outs}))
    _call(sys.executable, "-P", "-m", "dvc", "commit", "--force", _TRACKED)


def _call(*command: str) -> str:
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise UserError(f"The run could not be recorded: {done.stderr}")
    return done.stdout
