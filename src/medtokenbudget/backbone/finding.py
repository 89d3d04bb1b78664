"""From a backbone's name to its files, on this machine or on the Hugging Face hub."""

import re
from dataclasses import replace
from pathlib import Path

import timm
from huggingface_hub import snapshot_download

from medtokenbudget.backbone.checkpoint import (
    CONFIG,
    PREPROCESSOR,
    SUFFIXES,
    WEIGHT_PATTERNS,
    Checkpoint,
    matching,
)
from medtokenbudget.errors import UserError

_HUB = "hf-hub:"


def find_checkpoint(
    name: str | Path, revision: str | None = None, cached: bool = False
) -> Checkpoint:
    """The hub is never asked for a `Path`, for a name that looks like one, or under `cached`."""
    if (path := Path(name).expanduser()).exists():
        return Checkpoint.at(path)
    if isinstance(name, Path) or name.endswith(SUFFIXES):
        raise UserError(f"{name} does not exist.")
    if name.startswith(_HUB):
        repository, _, in_name = name.removeprefix(_HUB).partition("@")
        return _fetch(repository, revision or in_name or None, cached)
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        if path.parent.is_dir():
            raise UserError(f"{name} does not exist. For a repository, write {_HUB}{name}.")
        return _fetch(name, revision, cached)
    if timm.is_model(name):
        return _by_timm_name(name, revision, cached)
    raise UserError(f"{name} does not exist, and is neither a timm name nor a hub repository.")


def _by_timm_name(name: str, revision: str | None, cached: bool) -> Checkpoint:
    try:
        registered = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise UserError(f"timm has no weights named {name}.") from error
    if registered is None or not registered.hf_hub_id:
        raise UserError(f"timm has no weights on the hub for {name}.")
    found, architecture = (
        _fetch(registered.hf_hub_id, revision, cached),
        timm.models.get_arch_name(name),
    )
    if found.settings().get("architecture") == architecture:
        return found
    # Two architectures may share a repository, as CLIP's with GELU and with QuickGELU do.
    return replace(found, arguments={"architecture": architecture})


def _fetch(repository: str, revision: str | None, cached: bool) -> Checkpoint:
    for patterns in WEIGHT_PATTERNS:
        wanted = [CONFIG, PREPROCESSOR, *patterns]
        try:
            folder = snapshot_download(
                repository,
                revision=revision,
                allow_patterns=wanted,
                ignore_patterns="*/*",
                local_files_only=cached,
            )
        except Exception as error:  # its HTTP client's errors pass through, and are no OSError
            raise UserError(
                f"{repository} is not a local folder, and fetching it from the hub failed: {error}"
            ) from error
        if matching(Path(folder), patterns):
            break
    return replace(Checkpoint.at(Path(folder)), commit=Path(folder).name)
