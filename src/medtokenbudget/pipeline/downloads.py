"""What tells a download from another file of its name. Nothing else is in the cache's key."""

from pathlib import Path
from typing import Any, NoReturn

from medtokenbudget.config import Params, validate_params
from medtokenbudget.data.official.catalogue import CATALOGUE, is_url
from medtokenbudget.pipeline import job, store
from medtokenbudget.places import download_source, is_lenient


def identity(name: str, params: Params) -> str:
    """The official checksum, wherever that is enforced. Otherwise the content, or the address."""
    source, lenient = download_source(name, params), is_lenient(name, params)
    if (checksum := CATALOGUE[name].checksum) and not lenient:
        return checksum
    seen = source if is_url(source) else store.content(Path(source))
    return f"unchecked {seen}" if lenient else seen


def run(snakemake: Any) -> NoReturn:
    """As `job.run`, with settings that stay out of the cache's key."""
    name, params = snakemake.wildcards.file, validate_params(snakemake.config)
    if snakemake.params.identity != {name: identity(name, params)}:
        raise SystemExit(f"Error: the mirror's {name} changed after this run began. Run again.")
    source, lenient = download_source(name, params), is_lenient(name, params)
    job.run(snakemake, "download", name=name, location=source, allow_unofficial=lenient)
