"""Check and split the images."""

import json
import logging
from pathlib import Path

from medtokenbudget.data.files import as_paths
from medtokenbudget.data.manifest.folder import ManifestFolder
from medtokenbudget.data.official.digests import describe_inputs
from medtokenbudget.data.reading.external import External
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)

_AS_KEYS = "\nIn params.yaml, options are keys of `sources`, such as `resplit: true`."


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
    try:
        folder = ManifestFolder(out, sources, shard_size, may_lack)
        for protocol in protocols:
            folder.split(
                protocol, folds if protocol == "strict" else None, shown_masks, tuning_images
            )
        for name, given in external.items():
            folder.add_external(name, given)
    except UserError as error:
        raise UserError(f"{error}{_AS_KEYS}" if " --" in str(error) else error) from error
    folder.close("unofficial" if unofficial else origin)
    pinned.pop("masks", None)  # they are read later
    if pinned and pinned != folder.summary["data"]:
        log.warning("Note: %s", describe_inputs(folder.summary["data"], pinned))
