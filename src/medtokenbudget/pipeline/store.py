"""The store: one folder per job, an entry, named by its key, which appears whole or not at all."""

import fcntl
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from medtokenbudget.data.files import file_checksum
from medtokenbudget.errors import UserError

FORMAT = 1
STAMP = "stamp.json"
KEYED = "*-" + "[0-9a-f]" * 16  # the name of every entry
_ARCHIVES = (".zip", ".npz")
_RECLAIMED = ("extract", "encode", "resize", "convert")


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def checksums(self, folder: Path, names: Iterable[str] | None = None) -> dict[str, str]:
        """SHA-256 of the named files that exist, or of all; remembered by size and times."""
        memo = self.root / "checksums" / hashlib.sha256(os.fsencode(folder.absolute())).hexdigest()
        known = json.loads(memo.read_bytes()) if memo.exists() else {}
        if names is None:
            names = (file.relative_to(folder).as_posix() for file in folder.rglob("*"))
        found, changed = {}, False
        for name in sorted(name for name in names if (folder / name).is_file()):
            stat = (folder / name).stat()
            state = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            if known.get(name, [])[:3] != state:
                known[name] = [*state, file_checksum(folder / name)]
                changed = True
            found[name] = known[name][3]
        if changed:
            write_atomically(memo, json.dumps(known))
        return found

    def content(self, path: Path) -> str:
        """One SHA-256 for a file or a whole folder."""
        if path.is_dir():
            return hashlib.sha256(json.dumps(self.checksums(path)).encode()).hexdigest()
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        return self.checksums(path.parent, [path.name])[path.name]

    def damaged_files(self, entry: Path) -> list[str]:
        try:
            expected = read_stamp(entry)["files"]
        except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
            return [STAMP]
        found = self.checksums(entry, expected)
        return [name for name in expected if found.get(name) != expected[name]]

    def verify(self, entries: Iterable[Path]) -> None:
        """Refuse entries that are not as they were written, and remove them to be made again."""
        problems = []
        for entry in entries:
            if not entry.exists():
                problems.append(f"{entry} is gone")
            elif damaged := self.damaged_files(entry):
                problems.append(f"{entry / damaged[0]} is truncated or altered")
                discard(entry)
        if problems:
            raise UserError("\n".join([*problems, "Run the same command again to rebuild."]))

    @contextmanager
    def building(self, entry: Path, facts: dict[str, Any]) -> Iterator[Path]:
        """A folder to fill. It outlives a failure, for resuming; on success it becomes `entry`."""
        work = _unfinished(entry)
        work.mkdir(parents=True, exist_ok=True)
        yield work
        names = [file.name for file in work.iterdir() if file.name[0] != "." and file.name != STAMP]
        for name in names:
            with (work / name).open("rb") as file:
                os.fsync(file.fileno())
        stamp = {"format": FORMAT, "files": self.checksums(work, names), **facts}
        write_atomically(work / STAMP, json.dumps(stamp, indent=1))
        discard(entry)
        work.rename(entry)
        for scratch in entry.glob(".*"):
            scratch.unlink()

    def begun(self, entry: Path) -> int:
        """Bytes that an interrupted attempt has left for the next."""
        return sum(file.stat().st_size for file in _unfinished(entry).glob("*"))

    def adopt(self, published: Path, entry: Path) -> None:
        """Take in a published entry that the store lacks, as after `dvc pull`."""
        if is_sealed(published) and not is_sealed(entry) and not self.damaged_files(published):
            with lock(entry):
                work = _unfinished(entry)
                discard(work)
                for name in [*read_stamp(published)["files"], STAMP]:
                    place(published / name, work / name)
                discard(entry)
                work.rename(entry)

    def hold(self) -> IO[str]:
        """Keep `reclaim` out for as long as the returned file is open."""
        return lock(self.root / "in-use", fcntl.LOCK_SH)

    def reclaim(self) -> int:
        """Delete all features, which nearly fill the store and can be made again; bytes freed."""
        try:
            with lock(self.root / "in-use", fcntl.LOCK_EX | fcntl.LOCK_NB):
                size = 0
                for step in _RECLAIMED:
                    begun = (self.root / step).glob(f"{KEYED}.partial")
                    for entry in [*entries_in(self.root / step), *begun]:
                        size += sum(file.stat().st_size for file in entry.iterdir())
                        discard(entry)
        except BlockingIOError:
            raise UserError(f"A run is using {self.root}. Reclaim when it has ended.") from None
        return size


def is_sealed(entry: Path) -> bool:
    """The folder alone says nothing: Snakemake makes it before the job starts."""
    return (entry / STAMP).exists()


def entries_in(folder: Path) -> list[Path]:
    """Whatever else lies there is not ours."""
    return [entry for entry in folder.glob(KEYED) if is_sealed(entry) and not entry.is_symlink()]


def read_stamp(entry: Path) -> dict[str, Any]:
    stamp = json.loads((entry / STAMP).read_bytes())
    if stamp["format"] > FORMAT:
        raise UserError(f"{entry} was written by a newer medtokenbudget.")
    return stamp


def lock(path: Path, mode: int = fcntl.LOCK_EX) -> IO[str]:
    """Held until the returned file is closed, or its process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.with_name(f".{path.name}.lock").open("a+")
    try:
        fcntl.flock(file, mode)
    except OSError:
        file.close()
        raise
    return file


def discard(folder: Path) -> None:
    """Renamed first, so that a kill cannot leave half of it in place."""
    if folder.exists():
        shutil.rmtree(folder.rename(_scratch_beside(folder)))


def place(source: Path, target: Path) -> None:
    """Copy a file; a download, which may be gigabytes and is never edited, is linked instead."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # and so not write through a link
    same_disk = source.stat().st_dev == target.parent.stat().st_dev
    if source.parents[1].name == "download" and source.suffix in _ARCHIVES and same_disk:
        os.link(source, target)
    else:
        shutil.copy2(source, target)


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_beside(path)
    try:
        scratch.write_text(text, encoding="utf-8")
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _unfinished(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.partial")


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.tmp")
