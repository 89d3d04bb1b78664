"""Copying files among the user's own. Only what a record lists, unedited, is ever deleted."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from medtokenbudget.disk import replacing, write_atomically
from medtokenbudget.pipeline.fingerprints import digest
from medtokenbudget.pipeline.store import RECEIPT, checksums, content
from medtokenbudget.privacy import keep_from_git
from medtokenbudget.result_files import PROVENANCE

FORMAT = 1  # of the records
MODELS, ARTIFACTS = Path("models/.export.json"), Path("artifacts/.published.json")
HISTORY = Path("model-history")


def files_in(folder: Path, prefix: Path | str = "") -> dict[Path, Path]:
    """A job's files, by the names that they are published under."""
    files = (file for file in folder.glob("[!.]*") if file.name != RECEIPT)
    return {Path(prefix, file.name): file for file in files}


def mirror(files: dict[Path, Path], record: Path) -> None:
    """Make the folder of `record` hold `files`, in place of those that it lists."""
    folder = record.parent
    remove_unedited(folder, {n: key for n, key in listed(record).items() if n not in files})
    made = {name.as_posix(): content(files[name]) for name in sorted(files)}
    write_atomically(record, json.dumps({"format": FORMAT, "files": made}, indent=1) + "\n")
    for name, source in files.items():
        copy(source, folder / name)


def remove_unedited(folder: Path, checksums: Mapping[Path, str]) -> None:
    for name, checksum in checksums.items():
        stray = folder / name
        if stray.is_file() and not stray.is_symlink() and content(stray) == checksum:
            stray.unlink()
            with suppress(OSError):  # unless it is empty
                stray.parent.rmdir()


def copy(source: Path, target: Path) -> None:
    """Unless it is the same already. Times say nothing, since git and DVC both replace files."""
    if not (target.is_file() and content(target) == content(source)):
        with replacing(target) as file:
            shutil.copyfile(source, file.name)


def listed(record: Path, under: str = "files") -> dict[Path, str]:
    """Checksums by name. A record that is missing or damaged vouches for nothing."""
    try:
        files = {Path(name): key for name, key in json.loads(record.read_bytes())[under].items()}
    except (FileNotFoundError, ValueError, KeyError):
        return {}
    return {name: files[name] for name in files if not (name.is_absolute() or ".." in name.parts)}


def publish_tables(files: dict[Path, Path], results: Path) -> None:
    """In place of those that the last run's provenance lists."""
    earlier = listed(results / PROVENANCE, "results")
    remove_unedited(results, {name: key for name, key in earlier.items() if name not in files})
    for name, source in files.items():
        copy(source, results / name)


def publish_models(files: dict[Path, Path], results: Path) -> list[Path]:
    """Returns where the models that these replace are kept.

    The new ones are kept at once too, since DVC may replace them before the next run does.
    """
    earlier = _keep_models({*listed(results / MODELS), *files}, results)
    mirror(files, results / MODELS)
    return sorted(earlier - _keep_models(files, results))


def _keep_models(names: Iterable[Path], results: Path) -> set[Path]:
    """The copies lie as deep as the models do, and so find a local backbone too."""
    keep_from_git(HISTORY)
    by_model, copies = defaultdict(list), set()
    for name in names:
        by_model[results / MODELS.parent / name.parent].append(name.name)
    for model, files in by_model.items():
        if present := checksums(model, files):
            kept = HISTORY / results.name / "models" / f"{model.name}-{digest(present)[:8]}"
            for file in present:
                copy(model / file, kept / file)
            copies.add(kept)
    return copies
