"""The store: Snakemake's output cache, unfinished jobs, and checksums that need no second read."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from medtokenbudget.data.files import file_checksum
from medtokenbudget.disk import lock, write_atomically
from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.fingerprints import CACHE_VARIABLE
from medtokenbudget.privacy import keep_from_git

RECEIPT = "receipt.json"  # among a job's outputs: their checksums, and what made them
_BULKY = ("tokens.npy", "encoded.safetensors", "pixels.npy", "model.onnx")
_HASH = 64  # characters with which Snakemake starts the name of a cached file


def open_store(root: Path) -> None:
    """Make it the store of this run and its jobs."""
    cache = root / "cache"
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)  # Snakemake lets all write to its files
    keep_from_git(cache)
    os.environ[CACHE_VARIABLE] = str(cache)


def cache_folder() -> Path:
    return Path(os.environ[CACHE_VARIABLE])


def checksums(folder: Path, names: Iterable[str] | None = None) -> dict[str, str]:
    """SHA-256 of the named files that exist, or of all. Every write sets a file's ctime."""
    memo = cache_folder() / "checksums" / hashlib.sha256(os.fsencode(folder.absolute())).hexdigest()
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


def content(path: Path) -> str:
    """One SHA-256 for a file or a whole folder."""
    if path.is_dir():
        return hashlib.sha256(json.dumps(checksums(path)).encode()).hexdigest()
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    return checksums(path.parent, [path.name])[path.name]


def write_receipt(folder: Path, facts: dict[str, Any]) -> None:
    """Of the files in `folder`, once they are on disk. Hidden ones are not results."""
    files = [f for f in sorted(folder.glob("[!.]*")) if f.is_file() and f.name != RECEIPT]
    for file in files:
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
    listed = {file.name: file_checksum(file) for file in files}
    write_atomically(folder / RECEIPT, json.dumps({"files": listed, **facts}, indent=1))


def read_receipt(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RECEIPT).read_bytes())


def refuse_damage(folder: Path) -> None:
    """Outputs that are not as they were written are removed, to be made again."""
    try:
        expected = read_receipt(folder)["files"]
        found = checksums(folder, expected)
        damaged = [name for name in expected if found.get(name) != expected[name]]
    except ValueError:
        expected, damaged = {}, [RECEIPT]
    if damaged:
        for name in [*expected, RECEIPT]:
            (folder / name).resolve().unlink(missing_ok=True)
        raise UserError(f"{folder / damaged[0]} is truncated or altered. Run again to rebuild it.")


def hold() -> IO[str]:
    """Keep `reclaim` out for as long as the returned file is open."""
    return lock(cache_folder() / "in-use", fcntl.LOCK_SH)


def reclaim() -> int:
    """Delete what nearly fills the store and can be made again, and return its bytes.

    Receipts stay, so that Snakemake still sees what is stale behind the missing files.
    """
    cache, size = cache_folder(), 0
    try:
        with lock(cache / "in-use", fcntl.LOCK_EX | fcntl.LOCK_NB):
            files = [file for file in cache.glob("[0-9a-f]" * _HASH + "*") if file.is_file()]
            jobs = {file.name[:_HASH] for file in files if file.name[_HASH:] in _BULKY}
            for file in files:
                if file.name[:_HASH] in jobs and file.name[_HASH:] != RECEIPT:
                    size += file.stat().st_size
                    file.unlink()
    except BlockingIOError:
        raise UserError(f"A run is using {cache.parent}. Reclaim when it has ended.") from None
    return size
