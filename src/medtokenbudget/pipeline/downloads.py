"""Where a download comes from, and what tells it from another file of its name."""

from pathlib import Path
from typing import Any, NoReturn

from medtokenbudget.config import Params, validate_params
from medtokenbudget.data.catalogue import CATALOGUE, is_url
from medtokenbudget.errors import UserError
from medtokenbudget.pipeline import job, store
from medtokenbudget.pipeline.dvc import locate


def location(name: str, params: Params) -> str:
    """The mirror's file or address, or else the publisher's."""
    if not (mirror := params.mirror):
        return CATALOGUE[name].url
    if is_url(mirror):
        return f"{mirror.rstrip('/')}/{name}"
    if not locate(mirror).is_dir():
        raise UserError(f"The mirror {mirror} is neither a folder nor an address.")
    return str(file) if (file := locate(mirror) / name).is_file() else CATALOGUE[name].url


def is_lenient(name: str, params: Params) -> bool:
    """Only a mirror may give another file than the official one."""
    return params.allow_unofficial and location(name, params) != CATALOGUE[name].url


def identity(name: str, params: Params) -> str:
    """The official checksum, wherever that is enforced. Otherwise the content, or the address."""
    source, lenient = location(name, params), is_lenient(name, params)
    if (checksum := CATALOGUE[name].checksum) and not lenient:
        return checksum
    seen = source if is_url(source) else store.content(Path(source))
    return f"unchecked {seen}" if lenient else seen


def run(snakemake: Any) -> NoReturn:
    """As `job.run`, with settings that stay out of the cache's key."""
    name, params = snakemake.wildcards.file, validate_params(snakemake.config)
    if snakemake.params.identity != {name: identity(name, params)}:
        raise SystemExit(f"Error: the mirror's {name} changed after this run began. Run again.")
    source, lenient = location(name, params), is_lenient(name, params)
    job.run(snakemake, "download", name=name, location=source, allow_unofficial=lenient)
