"""Fetch one official file, from its publisher or a mirror."""

import json
import logging
import zipfile
from pathlib import Path

from medtokenbudget.data.catalogue import CATALOGUE, is_url
from medtokenbudget.data.download import NotThere, fetch, mismatch
from medtokenbudget.data.labels import Columns, read_table
from medtokenbudget.data.problems import Problems
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


def run(out: Path, name: str, location: str, allow_unofficial: bool) -> None:
    file, official = out / name, CATALOGUE[name]
    if not (is_url(location) and file.exists() and file.stat().st_size == official.size):
        try:
            fetch(location, file)
        except NotThere:
            if location == official.url:
                raise
            log.warning("Note: the mirror has no %s, so it comes from %s.", name, official.url)
            fetch(location := official.url, file)
    if file.suffix in (".zip", ".npz") and not zipfile.is_zipfile(file):
        with file.open("rb") as stream:
            resumable = stream.read(2) == b"PK" and file.stat().st_size < official.size
        if not resumable:
            file.unlink()
        raise UserError(f"{location} ended early or is not a zip file. Run again to resume.")

    if difference := mismatch(file, official):
        problem = f"{location} is not the official file: it has {difference}."
        if not allow_unofficial:
            raise UserError(f"{problem} {_set_aside(file, location)}")
        log.warning(problem)
        if file.suffix == ".csv":  # and not, say, a login page
            try:
                read_table(file, Columns(), Problems(), roles=())
            except UserError:
                file.unlink()
                raise
    (out / "download.json").write_text(json.dumps({"official": not difference}))


def _set_aside(file: Path, location: str) -> str:
    """Make way for the next attempt, without throwing hours of downloading away."""
    if not is_url(location):
        file.unlink()
        return "allow_unofficial=true accepts it."
    (aside := file.parent.with_suffix(".refused")).mkdir(exist_ok=True)
    kept = file.replace(aside / file.name)
    return f"It is kept as {kept}. To use it, put it in a `mirror` and set allow_unofficial=true."
