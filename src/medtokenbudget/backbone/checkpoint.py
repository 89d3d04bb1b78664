"""The files of a checkpoint on disk. No torch."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
SAFETENSORS, PICKLED = "model.safetensors", "pytorch_model.bin"
ARGUMENTS = "backbone_args.json"  # only in a study's own copy
COMMIT = "commit.json"  # as is this
SUFFIXES = (".safetensors", ".bin", ".pth", ".pt", ".pth.tar", ".ckpt")
# The first that matches counts. A folder often holds the same weights in two formats.
WEIGHT_PATTERNS = ([SAFETENSORS], [PICKLED], [f"*{suffix}" for suffix in SUFFIXES])


@dataclass(frozen=True)
class Checkpoint:
    files: dict[str, Path]  # by their usual names, whatever they are called
    arguments: dict[str, Any] = field(default_factory=dict)  # for timm, beyond the config's
    pinned: bool = False  # a study's own copy
    commit: str | None = None  # of the repository that it came from

    @classmethod
    def at(cls, path: Path) -> "Checkpoint":
        """A folder, or a file of weights. What lies beside such a file may be another model's."""
        weights = _weights_in(path) if path.is_dir() else path
        files = {name: path / name for name in (CONFIG, PREPROCESSOR) if (path / name).is_file()}
        files[SAFETENSORS if weights.suffix == ".safetensors" else PICKLED] = weights
        pinned = (path / ARGUMENTS).is_file()
        return cls(files, _read(path / ARGUMENTS) if pinned else {}, pinned)

    @property
    def weights(self) -> Path:
        return self.files.get(SAFETENSORS) or self.files[PICKLED]

    def settings(self, name: str = CONFIG) -> dict[str, Any]:
        """Empty if there is no such file."""
        return _read(self.files[name]) if name in self.files else {}

    def pin(self, folder: Path) -> None:
        """Make `folder` a copy that needs no arguments to be loaded."""
        for name, file in self.files.items():
            shutil.copyfile(file, folder / name)
        (folder / ARGUMENTS).write_text(json.dumps(self.arguments, sort_keys=True))


def matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def _weights_in(folder: Path) -> Path:
    found = next(filter(None, (matching(folder, patterns) for patterns in WEIGHT_PATTERNS)), [])
    if not found:
        raise UserError(f"{folder} holds no weights: no file ends in {', '.join(SUFFIXES)}.")
    if len(found) > 1:
        names = ", ".join(file.name for file in found)
        raise UserError(
            f"{folder} holds several files of weights: {names}. Name the one to load. "
            "If they are shards of one model, save it as one file."
        )
    return found[0]


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{file} is damaged: {error}") from error
