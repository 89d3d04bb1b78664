"""Reading the results that a git revision holds."""

import os
import shutil
import subprocess
from pathlib import Path

from medtokenbudget.errors import UserError


def copy_results(project: Path, revision: str, target: Path) -> None:
    """Write the files of each results/<study> of the revision to `target`/results/<study>."""
    _git(project, "rev-parse", "--git-dir", problem=f"Cannot read a git repository at {project}")
    wanted = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    commit = _git(project, *wanted, problem=f"The repository has no commit {revision}").decode()
    listing = _git(project, "ls-tree", "-r", "-z", commit.strip(), "results/")
    for entry in filter(None, os.fsdecode(listing).split("\0")):
        about, _, name = entry.partition("\t")
        _, kind, digest = about.split()
        if kind == "blob" and len(Path(name).parts) == 3:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(_git(project, "cat-file", "blob", digest))


def _git(project: Path, *arguments: str, problem: str = "git failed") -> bytes:
    if not shutil.which("git"):
        raise UserError("git is not installed.")
    done = subprocess.run(["git", *arguments], cwd=project, capture_output=True)
    if done.returncode:
        raise UserError(f"{problem}. {done.stderr.decode(errors='replace')}".strip())
    return done.stdout
