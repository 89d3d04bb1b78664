"""Fetch one official file, from its publisher or a mirror."""

import json
import logging
import zipfile
from pathlib import Path

from medtokenbudget.data.catalogue import CATALOGUE
from medtokenbudget.data.download import fetch, mismatch
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


def run(out: Path, name: str, location: str, allow_unofficial: bool) -> None:
    file, official = out / name, CATALOGUE[name]
    fetch(location, file)
    if file.suffix == ".zip" and not zipfile.is_zipfile(file):
        problem = "ended early or is not a zip file"
    elif (difference := mismatch(file, official)) and not allow_unofficial:
        problem = f"is not the official file: it has {difference}. allow_unofficial=true accepts it"
    else:
        if difference:
            log.warning("%s is not the official file: it has %s", name, difference)
        (out / "download.json").write_text(json.dumps({"official": not difference}))
        return
    # The start of a zip is worth resuming from; anything else would spoil the next attempt.
    with file.open("rb") as stream:
        resumable = stream.read(2) == b"PK" and not zipfile.is_zipfile(file)
    if not (resumable and file.stat().st_size < official.size):
        file.unlink()
    raise UserError(f"{location} {problem}.")
