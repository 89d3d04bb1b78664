"""Check and split the images."""

import json
import logging
from pathlib import Path

from medtokenbudget.data.digests import describe_inputs
from medtokenbudget.data.external import External
from medtokenbudget.data.files import as_paths
from medtokenbudget.data.manifest_folder import ManifestFolder
from medtokenbudget.data.sources import Sources

log = logging.getLogger(__name__)


def run(
    out: Path,
    sources: Sources,
    downloads: list[Path] | None,
    origin: str,
    protocols: list[str],
    shown_masks: int | None,
    shard_size: int,
    tuning_images: int,
    folds: int | None,
    external: dict[str, External],
    pinned: dict[str, str],
) -> None:
    """Images may be missing only from one of `downloads` that was accepted as unofficial."""
    notes = {file.name: file.with_name("download.json").read_bytes() for file in downloads or []}
    unofficial = [name for name in notes if not json.loads(notes[name])["official"]]
    may_lack = any(path.name in unofficial for path in as_paths(sources.images))
    folder = ManifestFolder(out, sources, shard_size, may_lack)
    for protocol in protocols:
        folder.split(protocol, folds if protocol == "strict" else None, shown_masks, tuning_images)
    for name, given in external.items():
        folder.add_external(name, given)
    folder.close("unofficial" if unofficial else origin)
    pinned.pop("masks", None)  # they are read later
    if pinned and pinned != folder.summary["data"]:
        log.warning("Note: %s", describe_inputs(folder.summary["data"], pinned))
