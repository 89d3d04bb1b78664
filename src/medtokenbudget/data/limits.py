"""Sizes far beyond real use. Past them, input is refused before it is unpacked."""

import zipfile
from pathlib import Path

from rich.filesize import decimal

from medtokenbudget.errors import UserError

MAX_PIXELS = 80_000_000
MAX_IMAGE_BYTES = 1_000_000_000
MAX_TABLE_BYTES = 200_000_000
MAX_ARCHIVE_BYTES = 500_000_000_000
MAX_CELLS, MAX_MERGED_CELLS = 20_000_000, 200_000
MAX_CLASSES = 250


def refuse_oversized(path: Path, limit: int = MAX_ARCHIVE_BYTES) -> None:
    """A zip counts by the sizes that it declares: zipfile never unpacks more than those."""
    size = path.stat().st_size
    if size <= limit and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > limit:
        raise UserError(f"{path} holds more than the limit of {decimal(limit)}.")
