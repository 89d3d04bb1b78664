"""A folder or a zip, read alike and in place."""

import hashlib
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from medtokenbudget.errors import UserError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"}


class ImageFiles:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        try:
            self._root: Path | zipfile.ZipFile = path if path.is_dir() else _open_zip(path)
        except zipfile.BadZipFile as error:
            raise UserError(f"{path} is neither a folder nor a complete zip file.") from error
        # Some Windows tools part folders with backslashes.
        members = [] if isinstance(self._root, Path) else self._root.namelist()
        self._members = {member.replace("\\", "/"): member for member in members}

    def names(self, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[str]:
        """Sorted relative paths, without system litter."""
        if isinstance(self._root, Path):
            names = [file.relative_to(self._root).as_posix() for file in self._root.rglob("*")]
        else:
            names = list(self._members)
        return sorted(name for name in names if _is_listed(PurePosixPath(name), suffixes))

    def read(self, name: str, checksum: str | None = None) -> bytes:
        try:
            if isinstance(self._root, Path):
                content = (self._root / name).read_bytes()
            else:
                content = self._root.read(self._members[name])
        except (OSError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise UserError(f"Cannot read {name} in {self.path}: {error}") from error
        if checksum is not None and hashlib.sha256(content).hexdigest() != checksum:
            raise UserError(f"{name} in {self.path} changed during the run. Run again.")
        return content


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:  # macOS writes names in UTF-8 without saying so
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:  # Windows keeps to the format's own code page
        return zipfile.ZipFile(path)


def _is_listed(path: PurePosixPath, suffixes: Collection[str]) -> bool:
    litter = any(part.startswith(".") or part in ("__MACOSX", "@eaDir") for part in path.parts)
    return path.suffix.lower() in suffixes and not litter


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
