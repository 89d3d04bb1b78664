"""Sizes far beyond real use, past which a file is refused before it is unpacked."""

import zipfile
from pathlib import Path

from rich.filesize import decimal

from medtokenbudget.errors import UserError

MAX_PIXELS = 80_000_000
MAX_IMAGE_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MAX_ARCHIVE_BYTES = 500_000_000_000


def refuse_oversized(path: Path, limit: int = MAX_ARCHIVE_BYTES, each: int | None = None) -> None:
    """By the sizes that a zip declares: zipfile never unpacks more than those."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if sum(sizes.values()) > limit:
        raise UserError(f"{path} unpacks to more than the limit of {decimal(limit)}.")
    for name, size in sizes.items():
        if each and size > each:
            raise UserError(f"{name} in {path} unpacks to more than the limit of {decimal(each)}.")
