"""Folders and zips, read alike and in place."""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from threading import Lock

from medtokenbudget.data.limits import MAX_IMAGE_BYTES
from medtokenbudget.errors import UserError

USUAL_TYPES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp")
RARER_TYPES = (".webp", ".gif", ".avif", ".jfif", ".jpe", ".jp2", ".pgm", ".ppm")
_CAMERA_TYPES = (".heic", ".heif", ".jxl", ".dng", ".cr2", ".nef")
UNREAD_TYPES = (*_CAMERA_TYPES, ".svs", ".ndpi", ".mrxs", ".nii", ".nii.gz", ".nrrd", ".mha")
IMAGE_SUFFIXES = (*USUAL_TYPES, *RARER_TYPES, ".dcm", ".dicom", *UNREAD_TYPES)
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*")
_LITTER = ("__MACOSX", "@eaDir", "DICOMDIR", "Thumbs.db", "desktop.ini")
_UNREADABLE = (OSError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error)

Paths = Path | Sequence[Path]


class ImageFiles:
    """Several sources read as if they were folders side by side."""

    def __init__(self, paths: Paths | None) -> None:
        paths = as_paths(paths)
        self.parts = dict(zip(_prefixes(paths), map(_Part, paths), strict=True))

    def __str__(self) -> str:
        return " and ".join(str(part.path) for part in self.parts.values())

    def listing(self) -> list[str]:
        """The sorted relative paths of all files but system litter."""
        names = (prefix + name for prefix, part in self.parts.items() for name in part.names())
        return sorted(names)

    def is_image(self, name: str) -> bool:
        """By its ending, or by its first bytes: DICOM files have any ending, or none."""
        if name.lower().endswith(IMAGE_SUFFIXES):
            return True
        start = self.read(name, most=132)
        return start.startswith(_SIGNATURES) or is_dicom(start)

    def names(self) -> list[str]:
        return [name for name in self.listing() if self.is_image(name)]

    def read(self, name: str, checksum: str | None = None, most: int = -1) -> bytes:
        part, inner = self.find(name)
        try:
            if most < 0 and part.size(inner) > MAX_IMAGE_BYTES:
                raise UserError(f"{name} in {self} is over the limit of {MAX_IMAGE_BYTES:,} bytes.")
            content = part.read(inner, most)
        except _UNREADABLE as error:
            raise UserError(f"Cannot read {name} in {self}: {error}") from error
        if checksum is not None and hashlib.sha256(content).hexdigest() != checksum:
            raise UserError(f"{name} in {self} changed during the run. Run again.")
        return content

    def place(self, name: str) -> str:
        """The same text for one file, through whichever source it is reached."""
        part, inner = self.find(name)
        return f"{part.place}{inner}"

    def find(self, name: str) -> tuple["_Part", str]:
        """Its source, and its name there."""
        prefix = max(filter(name.startswith, self.parts), key=len)
        return self.parts[prefix], name.removeprefix(prefix)


class _Part:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        try:
            self._zip = None if path.is_dir() else _open_zip(path)
        except zipfile.BadZipFile as error:
            raise UserError(f"{path} is neither a folder nor a complete zip file.") from error
        self.path, self.place = path, f"{path.resolve()}/"
        self._one_reader = Lock()  # threads share the zip's position
        # Some Windows tools part folders with backslashes.
        members = self._zip.infolist() if self._zip else []
        self._members = {member.filename.replace("\\", "/"): member for member in members}

    def names(self) -> Iterator[str]:
        for name in self._members if self._zip else _walk(self.path):
            parts = name.split("/")
            if parts[-1] and not any(map(_is_litter, parts)):
                yield name

    def size(self, name: str) -> int:
        return self._members[name].file_size if self._zip else (self.path / name).stat().st_size

    def read(self, name: str, most: int) -> bytes:
        if not self._zip:
            with (self.path / name).open("rb") as file:
                return file.read(most)
        with self._one_reader, self._zip.open(self._members[name]) as member:
            return member.read(most)


def as_paths(paths: Paths | None) -> list[Path]:
    """Each once."""
    given = [paths] if isinstance(paths, Path) else paths or []
    return [*{path.resolve(): path for path in given}.values()]


def is_dicom(start: bytes) -> bool:
    """By its mark or, in old files without one, by the first tag."""
    return start[128:132] == b"DICM" or (start[:2] in (b"\2\0", b"\b\0") and start[3:4] == b"\0")


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _prefixes(paths: list[Path]) -> list[str]:
    """The fewest last parts of the paths that tell them apart."""
    if len(paths) == 1:
        return [""]
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100 (keeps links)
    endings = (["/".join(path[-depth:]) for path in parts] for depth in count(1))
    names = next(names for names in endings if len(set(names)) == len(names))
    plain = [name.removesuffix(".zip") for name in names]
    return [f"{name}/" for name in (plain if len(set(plain)) == len(plain) else names)]


def _walk(folder: Path) -> Iterator[str]:
    def stop(error: OSError) -> None:
        raise error  # os.walk would pass over a folder that it may not read

    for parent, folders, files in os.walk(folder, onerror=stop):
        folders[:] = [name for name in folders if not _is_litter(name)]
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
            raise UserError(
                f"{link} links to a folder, which is not read. Link its files instead, or "
                "give each folder with --images or --masks."
            )
        within = Path(parent).relative_to(folder).as_posix()
        yield from (file if within == "." else f"{within}/{file}" for file in files)


def _is_litter(part: str) -> bool:
    return (part.startswith(".") and part != ".") or part in _LITTER


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:  # macOS writes names in UTF-8 without saying so
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:  # Windows keeps to the format's own code page
        return zipfile.ZipFile(path)
