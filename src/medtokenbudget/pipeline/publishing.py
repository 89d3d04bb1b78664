"""Copying files among the user's own. Only what a record lists, unedited, is ever deleted."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from medtokenbudget.pipeline.store import RECEIPT, content, write_atomically

FORMAT = 1  # of the records


def files_in(folder: Path, prefix: Path | str = "") -> dict[Path, Path]:
    """A job's files, by the names that they are published under."""
    files = (file for file in folder.glob("[!.]*") if file.name != RECEIPT)
    return {Path(prefix, file.name): file for file in files}


def mirror(files: dict[Path, Path], record: Path) -> None:
    """Make the folder of `record` hold `files`, in place of those that it lists."""
    folder = record.parent
    for name, checksum in _listed(record):
        stray = folder / name
        if (
            name not in files
            and stray.is_file()
            and not stray.is_symlink()
            and content(stray) == checksum
        ):
            stray.unlink()
            with suppress(OSError):  # unless it is empty
                stray.parent.rmdir()
    listed = {name.as_posix(): content(files[name]) for name in sorted(files)}
    write_atomically(record, json.dumps({"format": FORMAT, "files": listed}, indent=1) + "\n")
    for name, source in files.items():
        copy(source, folder / name)


def copy(source: Path, target: Path) -> None:
    """Unless it is the same already. Times say nothing, since git and DVC both replace files."""
    if not (target.is_file() and content(target) == content(source)):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # and so not write through a link
        shutil.copyfile(source, target)


def _listed(record: Path) -> Iterator[tuple[Path, str]]:
    with suppress(FileNotFoundError, ValueError, KeyError):  # then it vouches for nothing
        for name, checksum in json.loads(record.read_bytes())["files"].items():
            if not Path(name).is_absolute() and ".." not in Path(name).parts:
                yield Path(name), checksum
