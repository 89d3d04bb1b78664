"""Reading a manifest's list of files. It has their checksums, and says nothing of where they lie.

So moving the data changes no list. The places are in a hidden file beside the lists.
"""

import json
from pathlib import Path
from typing import Any

PLACES = ".places.json"  # by the name of each list


def read_listing(file: Path) -> tuple[list[Path], list[Any]]:
    """The folders or zips that hold the listed files, and the list."""
    places = json.loads(file.with_name(PLACES).read_bytes())[file.name]
    return [*map(Path, places)], json.loads(file.read_bytes())
