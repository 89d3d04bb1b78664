"""Fetch an official file."""

import json
from pathlib import Path

from medtokenbudget.data.official.download import fetch_official


def run(out: Path, name: str, location: str, allow_unofficial: bool) -> None:
    official = fetch_official(out / name, location, allow_unofficial)
    (out / "download.json").write_text(json.dumps({"official": official}))
