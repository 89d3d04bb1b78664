"""Reduce the official images to the paper's copy."""

from pathlib import Path
from zipfile import ZipFile, ZipInfo

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.official.reduction import reduce_image
from medtokenbudget.progress import track


def run(out: Path, archive: Path) -> None:
    files = ImageFiles(archive)
    with ZipFile(out / archive.name, "w") as reduced:
        for name in track(files.names(), "images"):
            reduced.writestr(ZipInfo(name), reduce_image(files.read(name)))
