"""A study's own images, for the outputs that show them."""

import json
from pathlib import Path

from PIL import Image

from medtokenbudget.data.decoding import decode
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.manifest.listings import read_listing


class StudyImages:
    def __init__(self, manifest: Path) -> None:
        shards = [*map(read_listing, sorted(manifest.glob("all-[0-9]*.json")))]
        self._files = ImageFiles(shards[0][0])
        self._listed = [image for _, shard in shards for image in shard]
        # A name may be in the pixels of these rows.
        self.burnt_in: list[int] = json.loads((manifest / "burnt-in.json").read_bytes())

    def open(self, row: int) -> Image.Image:
        return decode(self._files, *self._listed[row])
