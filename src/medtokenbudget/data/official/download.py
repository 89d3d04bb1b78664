"""Fetching one file, with progress, resume and retry, and checking that it is the official one."""

import hashlib
import logging
import shutil
import zipfile
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

import requests
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.official.catalogue import CATALOGUE, Download, is_url
from medtokenbudget.data.reading.columns import read_table
from medtokenbudget.data.reading.problems import Problems
from medtokenbudget.data.reading.sources import Columns
from medtokenbudget.errors import UserError
from medtokenbudget.progress import Meter

log = logging.getLogger(__name__)

ATTEMPTS = 6
FIRST_WAIT = 1.0  # seconds; doubles with each attempt
TIMEOUT = 60
MB = 10**6


class NotThere(UserError):
    """The server answers, and says that it has no such file."""


def fetch_official(file: Path, location: str, allow_unofficial: bool) -> bool:
    """Fetch the catalogue's file of that name. Returns whether it is the official one."""
    name, official = file.name, CATALOGUE[file.name]
    if not (is_url(location) and file.exists() and file.stat().st_size == official.size):
        try:
            fetch(location, file)
        except NotThere:
            if location == official.url:
                raise
            log.warning("Note: the mirror has no %s, so it comes from %s.", name, official.url)
            fetch(location := official.url, file)
    if file.suffix in (".zip", ".npz") and not zipfile.is_zipfile(file):
        with file.open("rb") as stream:
            resumable = stream.read(2) == b"PK" and file.stat().st_size < official.size
        if not resumable:
            file.unlink()
        raise UserError(f"{location} ended early or is not a zip file. Run again to resume.")

    if difference := mismatch(file, official):
        problem = f"{location} is not the official file: it has {difference}."
        if not allow_unofficial:
            raise UserError(f"{problem} {_set_aside(file, location)}")
        log.warning(problem)
        if file.suffix == ".csv":  # and not, say, a login page
            try:
                read_table(file, Columns(), None, Problems(), roles=())
            except UserError:
                file.unlink()
                raise
    return not difference


def _set_aside(file: Path, location: str) -> str:
    """Make way for the next attempt, without throwing hours of downloading away."""
    if not is_url(location):
        file.unlink()
        return "allow_unofficial=true accepts it."
    (aside := file.parent.with_suffix(".refused")).mkdir(exist_ok=True)
    kept = file.replace(aside / file.name)
    return f"It is kept as {kept}. To use it, put it in a `mirror` and set allow_unofficial=true."


def fetch(location: str, target: Path) -> None:
    """Copy a file, or download an address, going on from whatever `target` already holds."""
    if not is_url(location):
        shutil.copyfile(location, target)
        return
    retrying = Retrying(
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(multiplier=FIRST_WAIT),
        retry=retry_if_exception(_is_transient),
        before_sleep=lambda state: log.warning("attempt %d failed; retrying", state.attempt_number),
        reraise=True,
    )
    try:
        retrying(_download_rest, location, target)
    except requests.RequestException as error:
        absent = error.response is not None and error.response.status_code == HTTPStatus.NOT_FOUND
        raise (NotThere if absent else UserError)(
            f"Downloading {location} failed: {error}\n"
            f"Run again to resume, or fetch {target.name} another way, put it in a folder and "
            "name that folder as `mirror`."
        ) from error


def mismatch(file: Path, official: Download) -> str | None:
    """How the file differs from the official one, if it does."""
    size = file.stat().st_size
    if official.checksum is None:
        expected_count, ending = official.holds
        count = sum(name.endswith(f".{ending}") for name in ImageFiles(file).listing())
        if count != expected_count:
            return f"{count:,} {ending.upper()} files, not {expected_count:,}"
        reduced = size < official.size / 10
        return f"{size:,} bytes, not about {official.size:,}" if reduced else None
    if size != official.size:
        return f"{size:,} bytes, not {official.size:,}"
    algorithm, _, expected = official.checksum.partition(":")
    with file.open("rb") as stream:
        found = hashlib.file_digest(stream, algorithm).hexdigest()
    return None if found == expected else f"{algorithm} {found}, not {expected}"


def _download_rest(url: str, target: Path) -> None:
    held = target.stat().st_size if target.exists() else 0
    # Zenodo and Harvard Dataverse have refused the default agent of requests.
    headers = {"User-Agent": f"medtokenbudget/{version('medtokenbudget')}"}
    headers |= {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if held and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            size = response.headers.get("Content-Range", "").removeprefix("bytes */")
            if size.isdigit() and 0 < int(size) < held:
                target.unlink()
                _download_rest(url, target)
            return
        response.raise_for_status()
        if response.status_code not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
            raise requests.RequestException(f"the answer was {response.status_code}, and no file")
        # What is held is never cut. Where the server ignores the range, that much is passed over.
        position = held if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        total = position + int(response.headers.get("Content-Length") or 0)
        meter = Meter(total // MB, "MB", position // MB)
        with target.open("ab") as file:
            for block in response.iter_content(1 << 16):
                file.write(block[max(0, held - position) :])
                position += len(block)
                meter.reach(position // MB)
        if position < held:
            raise requests.RequestException(f"the answer was shorter than {target} is already")


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
    if isinstance(error, requests.exceptions.SSLError):
        return "CERTIFICATE_VERIFY_FAILED" not in str(error)
    return isinstance(error, requests.RequestException)
