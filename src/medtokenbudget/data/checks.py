"""Refusing files that would otherwise be misread without a word."""

import io
from pathlib import Path

from PIL import Image

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import decode
from medtokenbudget.errors import UserError


def refuse_linked_folders(source: Path) -> None:
    for path in source.rglob("*"):
        if path.is_symlink() and path.is_dir():
            raise UserError(f"{path} links to a folder, which is not read. Link its files instead.")


def refuse_dark_mask(files: ImageFiles, name: str) -> None:
    """A lesion drawn in red, say, is less than half bright in grey, and would count as none."""
    try:
        grey = Image.open(io.BytesIO(files.read(name))).mode in ("1", "L")
    except OSError:
        grey = False  # `decode` will name the problem
    if not grey and decode(files, name).convert("L").getextrema()[1] in range(2, 128):
        raise UserError(f"The mask {name} in {files.path} must show the lesion in white.")
